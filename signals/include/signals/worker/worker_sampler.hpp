// Accounts for every round of one worker's life, disturbing it as little as possible. Runs on the
// listener.
//
//   Excluded <-> NotYetVisited -> Awake <-> StackRequest   it runs, and has yet to answer
//                                       <-> Sleep          it sleeps, and its sample is open
//
// A worker in safepoint mode is neither signalled nor walked, unless it is idle: its ticks are
// counted, and it stays Awake.
#pragma once

#include <variant>

#include "signals/worker/sleep.hpp"
#include "signals/worker/stack_request.hpp"
#include "signals/worker/waiting_ticks.hpp"

namespace fiberscope {

class WorkerSampler {
 public:
  WorkerSampler(Sampling& sampling, Worker& worker, WorkerId id, SuspendSlot& slot)
      : sampled_(sampling, worker, id, slot), ticks_(sampling) {}

  [[nodiscard]] WorkerId id() const { return info().id; }
  [[nodiscard]] const WorkerInfo& info() const { return sampled_.info(); }
  [[nodiscard]] WaitingTicks& ticks() { return ticks_; }
  [[nodiscard]] bool alive() const { return sampled_.alive(); }
  [[nodiscard]] bool awaits_answer() const {
    return std::holds_alternative<StackRequest>(state_) && sampled_.slot().answered() == nullptr;
  }

  // Records or drops this tick, and those missed before it, or leaves a sample to stand for them.
  void sample(const Tick& tick);

  // In all of these, `next` is the first round that has not been sampled yet.

  // Looks at the worker's name and the mask again.
  void apply_settings(Round next);
  [[nodiscard]] Clock::time_point next_name_check() const { return next_name_check_; }
  void notice_rename(Round next);
  // Settles everything, and writes the worker's totals.
  void finish(Round next);

 private:
  struct Excluded {};       // By the mask, or by a pause.
  struct NotYetVisited {};  // Ticks that were missed before now are not its own.
  struct Awake {};          // All its rounds so far are settled.

  bool last_sample_stands_for(const Tick& tick);
  bool try_new_sample(const Tick& tick);
  void count_tick_for_safepoint(Sample sample, bool blocked);
  void end_interval(Round next);

  SampledWorker sampled_;
  WaitingTicks ticks_;
  std::variant<Excluded, NotYetVisited, Awake, StackRequest, Sleep> state_;
  Clock::time_point first_seen_ = Clock::now();
  Clock::time_point next_name_check_;
};

}  // namespace fiberscope
