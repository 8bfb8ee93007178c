// One worker as one recording sees it: what can be asked about its thread, and where its samples
// go. Each state of a WorkerSampler works through this. Runs on the listener.
#pragma once

#include "signals/mailbox.hpp"
#include "signals/worker/thread_probe.hpp"
#include "signals/worker/turn_tracker.hpp"

namespace fiberscope {

class SampledWorker {
 public:
  SampledWorker(Sampling& sampling, Worker& worker, WorkerId id, Mailbox& mailbox);

  [[nodiscard]] Sampling& sampling() const { return sampling_; }
  [[nodiscard]] Worker& worker() const { return worker_; }
  [[nodiscard]] Mailbox& mailbox() const { return mailbox_; }
  [[nodiscard]] pid_t tid() const { return static_cast<pid_t>(info_.tid); }
  [[nodiscard]] clockid_t cpu_clock() const { return cpu_clock_; }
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

  [[nodiscard]] Turn current_turn() const;

  // For a worker that is not held, and so may wake, exit and unmap its stack at any moment. The
  // frames are in Sampling::frames.
  Capture walk_unheld(const Registers& registers);
  // The same from what the kernel tells, which lacks the frame pointer.
  Capture walk_blocked(const ThreadProbe::Blocked& blocked);

  // When the worker would have been visited in a round that was missed.
  [[nodiscard]] Cycles stamp_of_missed(Round round) const;
  [[nodiscard]] Sample sample_at(Round round) const;
  void record(Sample sample, Capture capture, std::span<const Frame> frames,
              bool may_await_work = false);
  // One past the last round that a recorded sample lies in.
  [[nodiscard]] Round recorded_until() const { return recorded_until_; }
  void drop(Round first, Round count, DropReason reason, SampleState state = SampleState::kRunning);

 private:
  Sampling& sampling_;
  Worker& worker_;
  Mailbox& mailbox_;
  ThreadProbe probe_;
  TurnTracker turns_{sampling_, worker_};
  WorkerInfo info_;
  bool is_described_ = false;
  clockid_t cpu_clock_;
  std::optional<std::uint64_t> last_cpu_ns_;
  Round recorded_until_ = 0;
};

}  // namespace fiberscope
