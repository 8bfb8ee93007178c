// A worker that is blocked in the kernel, or that its scheduler says is idle. Runs on the listener.
//
// Such a worker is never signalled. Its stack is walked where it lies, and that one sample stays
// open, standing for every later round, until the worker has run again.
#pragma once

#include "signals/tick_schedule.hpp"
#include "signals/worker/sampled_worker.hpp"

namespace fiberscope {

struct Sleep {
  std::uint64_t cpu_ns = 0;  // The thread's processor time when it was found asleep.
  std::optional<WaitGate::Ticket> call;
  std::optional<WaitGate::Ticket> idle;

  // Records the open sample. False, with nothing recorded, if the worker woke during the walk.
  bool begin(SampledWorker& sampled, Sample sample,
             const std::optional<ThreadProbe::Blocked>& blocked) const;
  // Whether the worker has slept on until this tick.
  bool lasts(SampledWorker& sampled, const Tick& tick) const;
};

}  // namespace fiberscope
