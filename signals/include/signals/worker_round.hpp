// Visits the workers, from the highest id down to 0 unless asked to shuffle.
#pragma once

#include <memory>

#include "signals/worker_lane.hpp"

namespace fiberscope {

class WorkerRound {
 public:
  explicit WorkerRound(Sampling& sampling) : sampling_(sampling) {}

  void take(const Tick& tick);
  // After a change of the mask. `next` is the first round not yet taken.
  void reconsider(Round next);
  // Gives the workers that have been asked a moment to answer.
  void await_answers();
  void record_waiting_ticks(Clock::duration least = {});
  void finish(Round next);

  [[nodiscard]] WorkerLane* find(WorkerId id) const;
  [[nodiscard]] std::size_t size() const { return lanes_.size(); }

 private:
  void follow_workers(Round next);

  Sampling& sampling_;
  std::vector<std::unique_ptr<WorkerLane>> lanes_;
  std::optional<std::uint64_t> list_version_;
};

}  // namespace fiberscope
