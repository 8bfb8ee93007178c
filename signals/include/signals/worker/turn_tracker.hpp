// Follows one worker's turns, and notices a stall while it is going on. Runs on the listener.
//
// A turn is one task's stay on the worker, until the worker switches, idles or polls for events.
// A stall is a turn that outlasts Settings::stall_ns.
#pragma once

#include "signals/sampling.hpp"

namespace fiberscope {

class TurnTracker {
 public:
  TurnTracker(Sampling& sampling, const Worker& worker) : sampling_(sampling), worker_(worker) {}

  // Takes each sample that is not dropped, and sets its `same_turn`.
  void follow(Sample& sample, const Capture& capture, bool is_in_call);
  // The last sample also stands for the rounds before `next`.
  void extend_to(Round next);
  void reset();

 private:
  Sampling& sampling_;
  const Worker& worker_;
  std::pair<TaskId, std::uint64_t> last_turn_;
  // The round in which the current task began to run without yielding. Empty while the worker
  // idles, and once the stall has been reported.
  std::optional<Round> stall_start_;
};

}  // namespace fiberscope
