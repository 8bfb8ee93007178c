// Visits the workers, from the highest id down to 0 unless asked to shuffle, and keeps one
// WorkerSampler for each. Runs on the listener.
#pragma once

#include <memory>

#include "collector/event_drain.hpp"
#include "signals/worker/worker_sampler.hpp"

namespace fiberscope {

class WorkerRound final : public SafepointSink {
 public:
  explicit WorkerRound(Sampling& sampling) : sampling_(sampling) {}

  // False if all have only slept on.
  bool suspend_each_in_reverse(const Tick& tick);
  void leave_to_timers(const Tick& tick);
  // After a change of the mask. `next` is the first round not yet taken.
  void apply_settings(Round next);
  // Gives the workers that have been asked a moment to answer.
  void await_answers();
  void record_waiting_ticks(Clock::duration least = {});
  void finish(Round next);

  // Whether a worker has started or stopped since the last round.
  [[nodiscard]] bool has_changed() const { return list_version_ != worker_list_version(); }
  [[nodiscard]] WorkerSampler* find(WorkerId id) const;
  [[nodiscard]] std::size_t size() const { return samplers_.size(); }

 private:
  void on_safepoint(WorkerId worker, Cycles when, TaskId task, const Walk& walk,
                    std::span<const Frame> frames) override;
  void follow_workers(Round next);

  Sampling& sampling_;
  std::vector<std::unique_ptr<WorkerSampler>> samplers_;
  std::optional<std::uint64_t> list_version_;
  Clock::time_point next_limit_check_;
};

}  // namespace fiberscope
