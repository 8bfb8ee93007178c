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

// Which thread has the pthread mutex that a worker sleeps on. That can change while it sleeps, so
// another thread is named only once two looks in a row have found it. Its own cannot change.
class MutexOwner {
 public:
  // For the sample of a sleep.
  WaitInfo begin(const Sleep& sleep, const Worker& sleeper);
  // Whether that sample is out of date.
  bool has_changed(const Sleep& sleep, const Worker& sleeper, const Tick& tick);

 private:
  pid_t look(const Sleep& sleep, const Worker& sleeper);

  std::uint64_t cpu_ns_ = 0;  // The sleeper's, at the last look.
  pid_t seen_ = 0;
  pid_t shown_ = 0;
};

}  // namespace fiberscope
