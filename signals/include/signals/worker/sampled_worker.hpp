// One worker as one recording sees it: what can be asked about its thread, and where its samples
// go. Each state of a WorkerSampler works through this. Runs on the listener.
#pragma once

#include "signals/suspend_slot.hpp"
#include "signals/worker/thread_probe.hpp"
#include "signals/worker/turn_tracker.hpp"

namespace fiberscope {

class SampledWorker {
 public:
  SampledWorker(Sampling& sampling, Worker& worker, WorkerId id, SuspendSlot& slot);

  [[nodiscard]] Sampling& sampling() const { return sampling_; }
  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] SuspendSlot& slot() const { return slot_; }
  ThreadProbe& probe() { return probe_; }
  TurnTracker& turns() { return turns_; }
  [[nodiscard]] const WorkerInfo& info() const { return info_; }
  // False once the thread is gone, even if another has its record by now.
  [[nodiscard]] bool alive() const { return !info_.exited && worker_.id() == info_.id; }

  // Reads the name and the kind of thread again, and writes them if they are new.
  void describe();
  // Writes its totals. `was_sampled` if the time since the last reading of its clock counts.
  void finish(bool was_sampled);

  // The thread's processor time. Nothing once it is gone. What passes between two readings counts
  // toward its total, unless stop_counting_cpu() came between.
  std::optional<std::uint64_t> read_cpu();
  void stop_counting_cpu() { last_cpu_ns_.reset(); }

  // The blocking call that the worker is in, if any.
  [[nodiscard]] std::optional<WaitGate::Ticket> open_call() const;
  // For a call that was left by longjmp, or in which a signal handler runs: its gate is open, and
  // yet the worker computes.
  void distrust_call(WaitGate::Ticket call) { distrusted_call_ = call; }

  // For a worker that is not held, and so may wake, exit and unmap its stack at any moment. The
  // frames are in Sampling::frames.
  Capture walk_unheld(const Registers& registers);

  [[nodiscard]] Sample sample_at(Round round) const;
  void record(Sample sample, Capture capture, std::span<const Frame> frames);
  void drop(const Sample& sample, DropReason reason);

 private:
  Sampling& sampling_;
  Worker& worker_;
  SuspendSlot& slot_;
  ThreadProbe probe_;
  TurnTracker turns_{sampling_, worker_};
  WorkerInfo info_;
  bool is_described_ = false;
  clockid_t cpu_clock_;
  std::optional<std::uint64_t> last_cpu_ns_;
  std::optional<WaitGate::Ticket> distrusted_call_;
};

}  // namespace fiberscope
