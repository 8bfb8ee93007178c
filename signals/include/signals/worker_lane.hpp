// Accounts for every round of one worker's life, disturbing it as little as possible.
//
// A worker on a core is stopped and walked. One that waits for a core is left a request, and its
// answer stands for all the rounds in between, since it has not moved. A sleeping one is never
// signalled: it is walked where it lies, and that sample stays open until it has run again.
// One in safepoint mode is neither signalled nor walked, unless it is idle: its ticks are counted.
#pragma once

#include "signals/sampling.hpp"
#include "signals/suspend_slot.hpp"
#include "signals/thread_probe.hpp"
#include "signals/waiting_ticks.hpp"

namespace fiberscope {

class WorkerLane {
 public:
  WorkerLane(Sampling& sampling, Worker& worker, WorkerId id, SuspendSlot& slot);

  [[nodiscard]] WorkerId id() const { return info_.id; }
  [[nodiscard]] const WorkerInfo& info() const { return info_; }
  [[nodiscard]] WaitingTicks& ticks() { return ticks_; }
  [[nodiscard]] bool alive() const { return !info_.exited && worker_.id() == info_.id; }
  [[nodiscard]] bool awaits_answer() const { return request_ && slot_.answered() == nullptr; }

  void visit(const Tick& tick);
  // Looks at the worker's name and the mask again. `next` is the first round not yet visited.
  void reconsider(Round next);
  [[nodiscard]] Clock::time_point next_name_check() const { return next_name_check_; }
  void notice_rename(Round next);
  // Settles everything, and writes the worker's totals.
  void finish(Round next);

 private:
  struct Request {
    Sample sample;
    std::uint64_t cpu_ns;          // When it was made,
    std::uint64_t checked_cpu_ns;  // and when it was last looked into.
    bool looked_lost = false;
  };
  struct Sleep {
    std::uint64_t cpu_ns;
    std::optional<WaitGate::Ticket> call;
    std::optional<WaitGate::Ticket> idle;
  };

  bool still_pending(const Tick& tick);
  bool collect_answer();
  bool give_up_if_hopeless(std::uint64_t cpu_ns);
  bool abandon_request(DropReason reason);
  bool still_asleep(const Tick& tick);
  void sample_afresh(const Tick& tick);
  bool try_sleeping(Sample sample, const Sleep& sleep,
                    const std::optional<ThreadProbe::Blocked>& blocked);
  bool try_request(const Sample& sample, std::uint64_t cpu_ns, bool on_core,
                   std::optional<WaitGate::Ticket> call);
  void count_tick(Sample sample, bool blocked);
  [[nodiscard]] bool signalfd_would_get_signal() const;
  void send_signal();
  void walk_held();
  Capture walk_unheld(const Registers& registers);
  void record(Sample sample, Capture capture, std::span<const Frame> frames);
  void follow_turn(Sample& sample, const Capture& capture);
  void hold_turn_until(Round next);
  void drop(Sample sample, DropReason reason);
  void leave_off(Round next);

  std::optional<std::uint64_t> read_cpu();
  [[nodiscard]] std::optional<WaitGate::Ticket> open_call() const;
  [[nodiscard]] Sample sample_at(Round round) const;

  Sampling& sampling_;
  Worker& worker_;
  SuspendSlot& slot_;
  ThreadProbe probe_;
  WorkerInfo info_;
  clockid_t cpu_clock_;
  bool selected_ = false;
  bool visited_ = false;
  std::optional<std::uint64_t> last_cpu_ns_;
  std::pair<TaskId, std::uint64_t> last_turn_;
  std::optional<Round> holding_since_;  // If that turn keeps others from the worker.
  WaitingTicks ticks_{sampling_};
  std::optional<Request> request_;
  std::optional<Sleep> sleep_;
  // A passage through the call gate that has gone on computing: the call was left by longjmp, or a
  // signal handler is running inside it.
  std::optional<WaitGate::Ticket> distrusted_call_;
  Clock::time_point first_seen_ = Clock::now();
  Clock::time_point next_name_check_;
};

}  // namespace fiberscope
