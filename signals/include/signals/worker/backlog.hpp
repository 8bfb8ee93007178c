// The rounds in which a worker was awake, and that have no stack yet. Runs on the listener.
//
// Each waits for a stack that is a fair draw from the same kind of time:
//
//   any kind      the next stack, from the trigger or the timer
//   the kernel    the next that the timer takes in the kernel
//   a wait for a  one of the task that waited. A stack from just after the wait would not do, since
//   core          code that watches a clock has moved on by then. So it is the timer's, if the
//                 kernel's tick took the core and the signal waited too, or else a recent one of
//                 that task.
#pragma once

#include <algorithm>

#include "signals/worker/cpu_timer.hpp"
#include "signals/worker/kept_stack.hpp"
#include "signals/worker/sampled_worker.hpp"
#include "signals/worker/tick_phase.hpp"

namespace fiberscope {

class Backlog {
 public:
  struct Rounds {
    Round count = 0;
    Round off_core = 0;  // Of those, how many it spent waiting for a core.
    Round first = 0;
    Round last = 0;
    Cycles began{};
    Turn turn;  // The worker's, at the first of them or before.
    // Of those off the core, how many it was seen so only because the listener had its core.
    Round displaced = 0;

    void merge(const Rounds& other);
    // Those in which it truly waited for a core.
    [[nodiscard]] Round queued() const { return off_core - std::min(off_core, displaced); }
    [[nodiscard]] Round on_core() const { return count - std::min(count, queued()); }
  };

  // Where a stack stands among those that are taken from the timer's queue together.
  struct TimerPlace {
    std::size_t left;        // With this one.
    Clock::duration before;  // Processor time since the stack before it, or the timer's start.
    Clock::duration after;   // And until the last of them.

    [[nodiscard]] Round equal_part(Round rounds) const { return (rounds + left - 1) / left; }
  };

  explicit Backlog(SampledWorker& sampled) : sampled_(sampled) {}

  void add(const Rounds& rounds) { any_.merge(rounds); }
  // Begins a wait for a core. `known` has the task, and its frames too if they could be had.
  void begin_wait(const Answer& known, std::uint64_t cpu_ns);
  void add_to_wait(const Rounds& rounds) { wait_.merge(rounds); }
  [[nodiscard]] Round waited() const { return wait_.count; }
  void end_wait() { end_wait(nullptr, false); }

  [[nodiscard]] Round of_any_kind() const { return any_.count; }
  [[nodiscard]] Round size() const { return any_.count + kernel_.count + wait_.count; }
  // Whether it has more time on a core than one hit of the trigger should decide on.
  [[nodiscard]] bool is_long_on_core() const;
  [[nodiscard]] bool has_had_a_stack() const { return last_ != nullptr; }

  // The trigger's outcomes.
  void take_user_stack(const Answer& answer);
  void note_kernel_hit();
  // For each stack from the CPU timer, oldest first. Work can be in step with the kernel's tick, so
  // with `has_trigger` a few rounds are left to that.
  void take_timer_stack(const TimerQueue::Entry& entry, const TimerPlace& place, bool has_trigger);
  // For the stack of a sleep that the worker entered as soon as it had a core.
  void take_sleep_stack(const Answer& answer);
  // What the worker did before a long sleep says little about what it does after it, and the
  // other way round. So a stack from the same side of that sleep is preferred.
  void note_end_of_sleep(Cycles began, Round rounds);

  // When no more stacks will come, a few rounds are given to the last one of their kind.
  void settle_with_last_stacks();
  void drop(DropReason reason);

 private:
  void end_wait(const Answer* next, bool is_exact);
  void settle_any_with_last_stack();
  [[nodiscard]] Round share_of(const TimerPlace& place) const;
  [[nodiscard]] Round without_end_of_call(Round share, Clock::duration past_tick) const;
  Rounds take_earliest(Round count);
  [[nodiscard]] Answer with_round(Answer answer) const;
  [[nodiscard]] bool is_recent(const KeptStack& kept) const { return kept.cycles() > slept_at_; }
  void keep(const Answer& answer);
  void record(const Rounds& rounds, const Answer& answer, StackEnd end = StackEnd::kRoot);

  SampledWorker& sampled_;
  Rounds any_;
  Rounds kernel_;
  int user_stacks_in_a_row_ = 0;  // From the timer, while `kernel_` waited.
  TickPhase tick_phase_{kernel_tick()};
  Rounds wait_;
  KeptStack waiter_;
  std::uint64_t waiter_cpu_ns_ = 0;

  std::vector<KeptStack> last_by_task_;  // By the low bits of the id. Empty until one is needed.
  KeptStack* last_ = nullptr;
  KeptStack last_from_kernel_;
  Cycles slept_at_{};  // The start of the last long sleep.
};

}  // namespace fiberscope
