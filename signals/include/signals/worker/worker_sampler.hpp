// Accounts for every round of one worker's life, disturbing it as little as possible. Runs on the
// listener.
//
//   Excluded <-> NotYetVisited -> Awake <-> WaitingForCore
//                                       <-> Asleep
//
// At each visit, the TimeLedger says which of the rounds since the last were awake. Those join the
// Backlog, and StackRequests gets stacks for them. The others go to a Sleep.
//
// A worker in safepoint mode is neither signalled nor walked, unless it is idle: its ticks are
// counted, and it stays Awake.
#pragma once

#include <variant>

#include "signals/worker/sleep.hpp"
#include "signals/worker/stack_requests.hpp"
#include "signals/worker/time_ledger.hpp"
#include "signals/worker/waiting_ticks.hpp"

namespace fiberscope {

class WorkerSampler {
 public:
  WorkerSampler(Sampling& sampling, Worker& worker, WorkerId id, Mailbox& mailbox)
      : sampled_(sampling, worker, id, mailbox), ticks_(sampling) {}

  [[nodiscard]] WorkerId id() const { return info().id; }
  [[nodiscard]] const WorkerInfo& info() const { return sampled_.info(); }
  [[nodiscard]] WaitingTicks& ticks() { return ticks_; }
  [[nodiscard]] bool alive() const { return sampled_.alive(); }
  // Whether it is about to give its first stack.
  [[nodiscard]] bool awaits_answer();

  // Accounts for this tick, and those missed before it. False if it has only slept on.
  bool sample(const Tick& tick);
  // The listener is about to skip ticks. Should the worker wake, its timer will take its stacks.
  void leave_to_timer(const Tick& tick);

  void release_descriptors() { sampled_.probe().release_descriptors(); }

  // In all of these, `next` is the first round that has not been sampled yet.

  // Looks at the worker's name and the mask again.
  void apply_settings(Round next);
  [[nodiscard]] Clock::time_point next_name_check() const { return next_name_check_; }
  void notice_rename(Round next);
  // Settles everything, and writes the worker's totals.
  void finish(Round next);

 private:
  struct Excluded {};       // By the mask, or by a pause.
  struct NotYetVisited {};  // The ledger has no totals to start from.
  struct Awake {};
  struct WaitingForCore {
    std::uint64_t cpu_ns;  // While its clock stays at this, it still is.
  };
  struct Asleep {
    Sleep sleep;
    KeptStack stack;
    Sample sample;        // It is open.
    std::uint64_t epoch;  // The recorder's, when it was written.
  };

  struct Look {
    ThreadState state;
    Sleep sleep;
  };

  bool has_not_moved(const Tick& tick);
  std::optional<Look> look();
  void begin_accounts(const Tick& tick, const KernelTimes& times);
  Round account_for_missed(const TimeLedger::Division& division, bool is_asleep);
  void account_for_tick(const Tick& tick, Look seen, const TimeLedger::Division& division,
                        Round slept);
  void drop_owed_sleep();
  bool begin_sleep(const Tick& tick, const Sleep& sleep, ThreadState billed, Round slept);
  Backlog::Rounds take_rounds(Round count, Round off_core, Cycles began);
  void begin_wait_for_core(std::uint64_t cpu_ns);
  void end_sleep(Asleep& asleep, Round woken);
  void count_tick_for_safepoint(const Tick& tick, bool blocked);
  void end_interval(Round next);

  SampledWorker sampled_;
  WaitingTicks ticks_;
  TimeLedger ledger_{sampled_.sampling().settings.period()};
  Backlog backlog_{sampled_};
  StackRequests requests_{sampled_, backlog_};
  std::variant<Excluded, NotYetVisited, Awake, WaitingForCore, Asleep> state_;
  MutexOwner mutex_owner_;
  Round next_ = 0;           // The first round that is not accounted for.
  Round owed_to_sleep_ = 0;  // Rounds that the next sleep's stack will stand for too.
  Turn turn_;                // At the last look.
  std::uint64_t looked_cpu_ns_ = 0;
  bool has_been_excluded_ = false;
  Clock::time_point first_seen_ = Clock::now();
  Clock::time_point next_name_check_;
};

}  // namespace fiberscope
