// A worker that is blocked in the kernel, or that its scheduler says is idle. Runs on the listener.
//
// Such a worker is never signalled. Its stack is walked where it lies, and that one sample stays
// open, standing for every later round, until the worker has run again.
#pragma once

#include "signals/tick_schedule.hpp"
#include "signals/worker/sampled_worker.hpp"

namespace fiberscope {

// What showed that the worker sleeps.
struct Sleep {
  std::uint64_t cpu_ns = 0;
  std::optional<WaitGate::Ticket> call;
  std::optional<WaitGate::Ticket> idle;
  std::optional<ThreadProbe::Blocked> blocked;

  struct Stack {
    Capture capture;                 // Its frames are in Sampling::frames.
    StackEnd end = StackEnd::kRoot;  // If not the walk's.
  };
  // Nothing if the worker moved meanwhile.
  [[nodiscard]] std::optional<Stack> walk(SampledWorker& sampled) const;
  [[nodiscard]] bool lasts(SampledWorker& sampled, const Tick& tick) const;
};

}  // namespace fiberscope
