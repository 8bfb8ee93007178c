// Accounts for every task that is not running, at every tick, at a cost that follows what changed.
// Runs on the listener.
//
// A slot of the task table is settled (watched, with an open sample if it holds a task) or
// unsettled. Settled slots cost nothing. Each round looks at as many unsettled ones as its budget
// allows: first the oldest, so that none is passed over for ever, and then k of the remaining m at
// random, each weighing m/k for that round. So every task's expected weight is one period a round.
#pragma once

#include <deque>

#include "signals/lock_watch.hpp"
#include "signals/sampling.hpp"
#include "signals/stack_copies.hpp"
#include "signals/tick_schedule.hpp"

namespace fiberscope {

class TaskRound {
 public:
  // The table's coarse clock has been running from `watched_since`.
  TaskRound(Sampling& sampling, Clock::time_point start, Clock::time_point watched_since);
  TaskRound(const TaskRound&) = delete;
  TaskRound& operator=(const TaskRound&) = delete;
  ~TaskRound();
  static void reset_after_fork() noexcept;

  // The last round ignores the budget. False if no task has changed.
  bool walk_parked_tasks(const Tick& tick, Cycles stamp, bool last);
  // For a recording that ends between two ticks: shows where the changed tasks are, with no weight.
  void look_one_last_time(Cycles stamp, Clock::time_point now);
  // No sample stands for any further round.
  void close_all();

  [[nodiscard]] std::size_t memory_bytes() const;

 private:
  struct Slot {
    std::uint64_t task : 56;  // The last one sampled here.
    std::uint64_t open : 1;
    std::uint64_t unsettled : 1;
    std::uint64_t free_looks : 4;   // In a row, that found no task.
    std::uint64_t is_counted : 1;   // In this round's census,
    std::uint64_t was_resting : 1;  // which found a task there that was not running.
  };

  // What a slot held when its watch began.
  struct Watched {
    StateWord word;
    std::uint32_t slot;
    bool unready;  // Parked, and not ready.
  };

  void take_census();
  void confirm_watches(Round from);
  void gather_changes(const Tick& tick);
  void unsettle(std::uint32_t slot, Round from);
  void audit_found_tasks(Round from);
  Clock::duration allowance(const Tick& tick);
  void visit_oldest(Clock::time_point deadline, std::uint64_t weight_ns);
  void visit_all(std::uint64_t weight_ns);
  void visit_at_random(std::size_t count, std::uint64_t weight_ns);
  void visit_batch(std::uint64_t weight_ns);
  void visit(std::uint32_t slot, const StackCopies::Copy& copy, std::uint64_t weight_ns);

  Sampling& sampling_;
  Clock::time_point watched_since_;
  Round next_round_ = 0;
  std::deque<Slot> slots_;
  std::deque<std::uint32_t> unsettled_;
  std::vector<std::uint32_t> batch_;
  std::vector<std::uint32_t> revisit_;
  std::vector<std::uint32_t> census_;
  StackCopies copies_;
  std::vector<Watched> unconfirmed_;
  LockWatch locks_;
  // In the last round, the waiters for locks wait for a check, since no later round will make one.
  std::optional<std::vector<std::uint32_t>> put_off_;
  bool last_round_ = false;
  std::uint32_t audit_cursor_ = 0;

  Clock::duration credit_;
  Clock::time_point credited_until_;
  double ns_per_visit_ = 1000;

  Sample blank_;  // This round's stamp.
  std::uint32_t age_ms_ = 0;
  std::uint64_t visits_ = 0;
  std::uint64_t weight_ns_ = 0;
};

}  // namespace fiberscope
