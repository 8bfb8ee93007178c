// Asks a running worker for its stack, by signal, and sees the request through. Runs on the
// listener; the worker's side is in suspend_slot.hpp.
//
// A worker on a core is suspended and walked within microseconds. One that waits for a core answers
// when it gets one, and that answer stands for all the rounds in between, since it has not moved.
#pragma once

#include "signals/tick_schedule.hpp"
#include "signals/worker/sampled_worker.hpp"

namespace fiberscope {

class StackRequest {
 public:
  // `cpu_ns` is the thread's processor time at this moment.
  StackRequest(const Sample& sample, std::uint64_t cpu_ns)
      : sample_(sample), cpu_ns_(cpu_ns), checked_cpu_ns_(cpu_ns) {}

  enum class Outcome : std::uint8_t {
    kSettled,    // The sample has been recorded or dropped.
    kPending,    // The worker has yet to answer.
    kWithdrawn,  // It entered or left a wait meanwhile. Nothing was recorded.
  };
  // `call` is the blocking call that the worker is in, if any.
  Outcome send(SampledWorker& sampled, bool on_core, std::optional<WaitGate::Ticket> call);

  // For each later tick. If the request is still pending, it stands for that tick too. If not, it
  // has been settled.
  bool is_pending_at(SampledWorker& sampled, const Tick& tick);
  // Settles it now, with the answer if there is one.
  void end(SampledWorker& sampled);

 private:
  Outcome walk_held(SampledWorker& sampled);
  bool collect_answer(SampledWorker& sampled);
  bool settle_if_in_wait(SampledWorker& sampled, std::optional<WaitGate::Ticket> call);
  bool settle_if_signal_is_stuck(SampledWorker& sampled);
  bool abandon(SampledWorker& sampled, DropReason reason);

  Sample sample_;
  std::uint64_t cpu_ns_;
  std::uint64_t checked_cpu_ns_;  // When the lack of an answer was last looked into.
  bool signal_was_gone_ = false;  // At that look, it was neither pending nor answered.
};

}  // namespace fiberscope
