// Gets stacks from a worker that is awake, for the rounds in its backlog. Runs on the listener.
//
// The usual way is to arm the trigger, suspend the worker and walk it, all within microseconds. A
// worker that waits for a core walks itself soon after it gets one. The CPU timer runs only while
// there are rounds that the trigger cannot serve: those in the kernel, those that the listener
// missed, and all of them where perf events are forbidden or with `--capture timer`.
#pragma once

#include "signals/tick_schedule.hpp"
#include "signals/worker/backlog.hpp"
#include "signals/worker/cpu_timer.hpp"
#include "signals/worker/user_mode_trigger.hpp"

namespace fiberscope {

class StackRequests {
 public:
  StackRequests(SampledWorker& sampled, Backlog& backlog);
  StackRequests(const StackRequests&) = delete;
  StackRequests& operator=(const StackRequests&) = delete;
  ~StackRequests() { stop(); }

  // In these, `cpu_ns` is the thread's processor time.

  // Hands the backlog the stacks that have come since the last look.
  void collect();
  void collect_answer();  // Only the trigger's.
  // Gives up on a request that the worker has run far past.
  void expire(std::uint64_t cpu_ns);
  // For a round that has just joined the backlog.
  void ask(const Tick& tick, std::uint64_t cpu_ns, bool is_on_core);
  // Starts or stops the timer as the backlog needs. With `is_unwatched`, it is needed anyway.
  void tend_timer(const Tick& tick, std::uint64_t cpu_ns, bool is_unwatched = false);
  // No signal is sent after this.
  void stop();

  [[nodiscard]] bool awaits_answer() const;
  [[nodiscard]] std::size_t timer_stacks() const { return sampled_.mailbox().queue().size(); }

 private:
  [[nodiscard]] DropReason obstacle();
  [[nodiscard]] bool finds_signal_blocked();
  [[nodiscard]] bool timer_could_harm() const;
  [[nodiscard]] bool timer_is_lost(std::uint64_t cpu_ns) const;
  [[nodiscard]] bool is_its_own(const Capture& capture) const;
  void walk_held();
  void settle(const Answer& answer);
  void note_armed();

  SampledWorker& sampled_;
  Backlog& backlog_;
  UserModeTrigger trigger_;
  CpuTimer timer_;
  // The thread's processor time when the trigger was armed. Empty once that is settled.
  std::optional<std::uint64_t> armed_at_ns_;
  int unanswered_in_a_row_ = 0;
  Clock::time_point trigger_rests_until_;
  Clock::time_point crowded_until_;  // The thread has lately waited a whole round for a core.
  Clock::time_point timer_needed_at_;
  std::optional<std::uint64_t> timer_silent_since_ns_;  // In processor time.
  std::uint64_t timer_alive_at_ns_ = 0;  // Likewise: when it was last started, or fired.
  bool signal_is_blocked_ = false;
  unsigned looks_while_blocked_ = 0;
  bool is_counted_as_armed_ = false;
};

}  // namespace fiberscope
