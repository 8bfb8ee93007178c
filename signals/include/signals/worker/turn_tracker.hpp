// Follows one worker's turns, and notices a stall while it is going on. Runs on the listener.
//
// A turn is one task's stay on the worker, until the worker switches, idles or polls for events.
// A stall is a turn that outlasts Settings::stall_ns. Every turn that counts here is also one that
// analysis/stalls.cpp lists. That knows functions by name, and so may find more.
#pragma once

#include "signals/sampling.hpp"

namespace fiberscope {

// Tells one turn of a worker from its others.
using Turn = std::pair<TaskId, std::uint64_t>;
inline Turn turn_of(const Capture& capture) { return {capture.task.id, capture.turn}; }

class TurnTracker {
 public:
  TurnTracker(Sampling& sampling, const Worker& worker) : sampling_(sampling), worker_(worker) {}

  // Takes each sample that is not dropped, and sets its `same_turn` and `in_callback`.
  void follow(Sample& sample, const Capture& capture, bool may_await_work);
  // The last sample also stands for the rounds before `next`.
  void extend_to(Round next);
  void reset();

 private:
  struct Recent {
    std::optional<Turn> turn;
    std::uint64_t samples = 0;
    // The round in which the task began to run without yielding. Empty while the worker idles, and
    // once the stall has been reported.
    std::optional<Round> stall_start;
  };

  std::size_t make_room();

  Sampling& sampling_;
  const Worker& worker_;
  // A round that gets its stack late can be recorded after those of later turns.
  std::array<Recent, 8> recent_{};
  std::size_t latest_ = 0;  // That of the last sample.
  std::size_t oldest_ = 0;
};

}  // namespace fiberscope
