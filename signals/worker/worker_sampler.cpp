#include "signals/worker/worker_sampler.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace fiberscope {

using namespace std::chrono_literals;

bool WorkerSampler::sample(const Tick& tick) {
  if (std::holds_alternative<Excluded>(state_)) return false;
  if (info().foreign && !sampled_.worker().is_foreign()) next_name_check_ = first_seen_;
  if (sampled_.worker().is_about_to_exec.load()) requests_.stop();
  if (has_not_moved(tick)) return !std::holds_alternative<Asleep>(state_);
  const std::optional<Look> seen = look();
  if (!seen) return true;
  const std::uint64_t cpu_ns = seen->sleep.cpu_ns;
  const KernelTimes times = sampled_.probe().times(cpu_ns);
  if (std::holds_alternative<NotYetVisited>(state_)) begin_accounts(tick, times);
  assert(next_ <= tick.round);

  // A worker that its scheduler calls idle counts as asleep, even if it spins.
  const bool spins_idle = seen->sleep.idle && seen->state != ThreadState::kAsleep;
  if (spins_idle) ledger_.restart(times);
  const auto* asleep = std::get_if<Asleep>(&state_);
  const Round slept = asleep != nullptr && asleep->epoch == sampled_.sampling().recorder.epoch()
                          ? next_ - std::min(next_, asleep->sample.round + asleep->sample.ticks)
                          : 0;
  const TimeLedger::Division division = ledger_.divide(
      times, spins_idle ? ThreadState::kAsleep : seen->state, tick.round - next_, slept);

  // It is a fair draw for the round that asked for it, and not for those missed since. Nor for a
  // long system call before it, whose own stack the timer has brought.
  const bool follows_long_call = backlog_.is_long_on_core() && requests_.timer_stacks() != 0;
  if (asleep == nullptr && !follows_long_call) requests_.collect_answer();
  const Round just_slept = account_for_missed(division, division.now == ThreadState::kAsleep);
  requests_.collect();
  requests_.expire(cpu_ns);
  backlog_.end_wait();
  turn_ = sampled_.current_turn();
  account_for_tick(tick, *seen, division, just_slept);
  looked_cpu_ns_ = cpu_ns;
  if (!sampled_.worker().at_safepoints_only.get()) requests_.tend_timer(tick, cpu_ns);
  assert(next_ == tick.round + 1);
  return true;
}

// If so, the rounds up to this one are accounted for on return.
bool WorkerSampler::has_not_moved(const Tick& tick) {
  if (const auto* asleep = std::get_if<Asleep>(&state_)) {
    if (!asleep->sleep.lasts(sampled_, tick) ||
        mutex_owner_.has_changed(asleep->sleep, sampled_.worker(), tick)) {
      return false;
    }
    next_ = tick.round + 1;
    sampled_.turns().extend_to(next_);
    if (!sampled_.sampling().handler_is_ours) requests_.stop();
    return true;
  }
  const auto* waiting = std::get_if<WaitingForCore>(&state_);
  if (waiting == nullptr || sampled_.read_cpu() != waiting->cpu_ns) return false;
  const Round rounds = tick.round + 1 - next_;
  ledger_.bill_off_core(rounds);
  if (backlog_.waited() == 0) begin_wait_for_core(waiting->cpu_ns);
  backlog_.add_to_wait(
      take_rounds(rounds, rounds,
                  rounds > 1 ? sampled_.stamp_of_missed(next_) : sampled_.sampling().clock.now()));
  // So that the recording does not lack it for long.
  if (sampled_.sampling().settings.period() * backlog_.waited() > 1s) backlog_.end_wait();
  requests_.tend_timer(tick, waiting->cpu_ns);
  return true;
}

// Nothing if the thread is gone.
std::optional<WorkerSampler::Look> WorkerSampler::look() {
  // The clock of a thread that is on a core moves even between two readings in a row.
  const auto before = sampled_.read_cpu();
  const auto cpu_ns = sampled_.read_cpu();
  if (!cpu_ns) return std::nullopt;
  const Worker& worker = sampled_.worker();
  Look seen{ThreadState::kOnCore, {*cpu_ns, worker.call.ticket(), worker.idle.ticket()}};
  if (before != cpu_ns) return seen;
  const ThreadProbe::Whereabouts where = sampled_.probe().whereabouts();
  seen.sleep.blocked = where.blocked;
  // The thread may have ended just now.
  if (!where.is_known && !sampled_.read_cpu()) return std::nullopt;
  if (!where.is_known) {
    sampled_.sampling().has_guessed_states = true;
    // One that has run for half of the last period has most likely only lost its core.
    const auto ran = std::chrono::nanoseconds(*cpu_ns - looked_cpu_ns_);
    if (seen.sleep.call || 2 * ran < sampled_.sampling().settings.period())
      seen.sleep.blocked = ThreadProbe::Blocked{};
  }
  // Our own work can sleep, on the kernel's lock of the memory map. That is no wait of the task's,
  // and counts as a wait for a core.
  if (worker.is_off_task_stack.get()) seen.sleep.blocked.reset();
  seen.state = seen.sleep.blocked ? ThreadState::kAsleep : ThreadState::kRunnable;
  return seen;
}

// A thread that was made during the recording is accounted for from then, since it may have waited
// long for its first core.
void WorkerSampler::begin_accounts(const Tick& tick, const KernelTimes& times) {
  const Sampling& sampling = sampled_.sampling();
  const Clock::time_point created = sampled_.worker().created.get();
  const bool is_new = !has_been_excluded_ && created >= sampling.resumed_at;
  next_ = is_new ? std::min(tick.round, sampling.first_round_after(created)) : tick.round;
  ledger_.restart(is_new ? KernelTimes{0, 0, 0} : times);
  turn_ = sampled_.current_turn();
  state_ = Awake{};
}

// The next rounds that are not accounted for.
Backlog::Rounds WorkerSampler::take_rounds(Round count, Round off_core, Cycles began) {
  const Round first = std::exchange(next_, next_ + count);
  return {count, off_core, first, next_ - 1, began, turn_};
}

void WorkerSampler::begin_wait_for_core(std::uint64_t cpu_ns) {
  Sampling& sampling = sampled_.sampling();
  const Worker& worker = sampled_.worker();
  // In a call, and given to sleeping, it has most likely been woken there.
  const auto call = ledger_.sleeps_often() ? worker.call.ticket() : std::nullopt;
  Capture capture;
  if (call) capture = sampled_.walk_unheld(registers_of(worker.call.registers()));
  if (!call || worker.call.ticket_after_reads() != call) {
    capture = capture_task_only(worker, sampling.labels);
  }
  turn_ = turn_of(capture);
  backlog_.begin_wait({capture, sampling.frames, sampling.clock.now()}, cpu_ns);
}

// In its last `woken` rounds, the worker was waiting for a core.
void WorkerSampler::end_sleep(Asleep& asleep, Round woken) {
  sampled_.sampling().recorder.writer().close(id(), next_ - woken);
  backlog_.note_end_of_sleep(asleep.sample.cycles, next_ - std::min(next_, asleep.sample.round));
  if (woken == 0) return;
  Sample sample = sampled_.sample_at(next_ - woken);
  sample.cycles = std::max(sampled_.stamp_of_missed(sample.round),
                           Cycles{static_cast<std::uint64_t>(asleep.sample.cycles) + 1});
  sample.ticks = woken;
  sample.end = asleep.sample.end;
  sample.idle = asleep.sample.idle;
  sample.off_core = true;
  sample.queued_percent = 100;
  const Answer stack = asleep.stack.answer();
  sampled_.record(sample, stack.capture, stack.frames,
                  asleep.sleep.blocked && asleep.sleep.blocked->may_await_work);
}

// Ends a sleep, if there was one. The missed rounds are taken to be in this order: the rest of that
// sleep, awake, and the start of the present sleep. Returns how many that last part has.
Round WorkerSampler::account_for_missed(const TimeLedger::Division& division, bool is_asleep) {
  Sampling& sampling = sampled_.sampling();
  Round slept = division.asleep;
  if (auto* asleep = std::get_if<Asleep>(&state_)) {
    const Round longer = is_asleep ? slept / 2 : slept;
    slept -= longer;
    next_ += longer;
    end_sleep(*asleep, division.woken);
    turn_ = sampled_.current_turn();
  }
  state_ = Awake{};

  const bool has_stacks = !sampled_.worker().at_safepoints_only.get();
  const Round most =
      has_stacks ? sampling.most_unseen_rounds() * (requests_.timer_stacks() + 1) : 0;
  const Round off_core = has_stacks ? division.off_core : 0;
  const Round on_core = std::min(division.on_core, most);
  const Round lost = division.on_core + division.off_core - on_core - off_core;
  if (lost != 0) sampled_.drop(next_, lost, DropReason::kMissedTick);
  next_ += lost;
  backlog_.add(take_rounds(on_core + off_core, off_core, sampled_.stamp_of_missed(next_)));
  return slept;
}

// `slept` rounds before the tick are still to be given to a sleep.
void WorkerSampler::account_for_tick(const Tick& tick, Look seen,
                                     const TimeLedger::Division& division, Round slept) {
  const ThreadState billed = division.now;
  const bool counts_only = !seen.sleep.idle && sampled_.worker().at_safepoints_only.get();
  // Each failure means that the worker left its wait under the walk.
  constexpr int kAttempts = 3;
  for (int attempt = 0; !counts_only && billed != ThreadState::kOnCore && attempt < kAttempts &&
                        (seen.sleep.idle || seen.sleep.blocked);
       ++attempt) {
    if (begin_sleep(tick, seen.sleep, billed, slept)) return;
    seen = look().value_or(Look{ThreadState::kOnCore, {}});
  }

  const bool is_asleep = billed == ThreadState::kAsleep && !counts_only;
  owed_to_sleep_ += slept + (is_asleep ? 1 : 0);
  next_ += slept + (is_asleep ? 1 : 0);
  if (counts_only || !ledger_.sleeps_often()) drop_owed_sleep();
  if (counts_only) return count_tick_for_safepoint(tick, seen.state == ThreadState::kAsleep);
  if (is_asleep) return;
  Backlog::Rounds round =
      take_rounds(1, billed == ThreadState::kRunnable ? 1 : 0, sampled_.sampling().clock.now());
  round.displaced = division.has_run ? round.off_core : 0;
  backlog_.add(round);
  if (seen.state == ThreadState::kAsleep) return;
  requests_.ask(tick, seen.sleep.cpu_ns, seen.state == ThreadState::kOnCore);
  if (seen.state == ThreadState::kRunnable) state_ = WaitingForCore{seen.sleep.cpu_ns};
}

void WorkerSampler::drop_owed_sleep() {
  if (const Round owed = std::exchange(owed_to_sleep_, 0); owed != 0) {
    sampled_.drop(next_ - owed, owed, DropReason::kMissedTick, SampleState::kSleeping);
  }
}

// False, with nothing recorded, if the worker moved meanwhile.
bool WorkerSampler::begin_sleep(const Tick& tick, const Sleep& sleep, ThreadState billed,
                                Round slept) {
  const auto stack = sleep.walk(sampled_);
  if (!stack) return false;
  const Sampling& sampling = sampled_.sampling();
  // If it has hardly run since it was last seen, then this is where it waited for a core too.
  constexpr std::uint64_t kHardlyNs = 200'000;
  const bool has_hardly_run = sleep.cpu_ns - looked_cpu_ns_ < kHardlyNs;
  if (billed == ThreadState::kRunnable) {
    owed_to_sleep_ += slept;
    next_ += slept;
    backlog_.add(take_rounds(1, 1, sampling.clock.now()));
  }
  if (has_hardly_run || billed == ThreadState::kRunnable) {
    backlog_.take_sleep_stack({stack->capture, sampling.frames, sampling.clock.now()});
  }
  if (billed == ThreadState::kRunnable) return true;

  Sample sample = sampled_.sample_at(next_);
  sample.ticks = slept + 1;
  sample.state = SampleState::kSleeping;
  sample.end = stack->end;
  sample.open = true;
  sample.idle = sleep.idle.has_value();
  WaitInfo wait = mutex_owner_.begin(sleep, sampled_.worker());
  // It may have woken since the walk, and be the owner itself by now.
  if (wait.owner && sampled_.read_cpu() != sleep.cpu_ns) wait.owner.reset();
  sample.wait = sampling.recorder.wait_id(wait);
  if (const Round more = std::exchange(owed_to_sleep_, 0); more != 0) {
    sample.weight_ns = sampling.ns_of(1 + more);
  }
  if (slept != 0) sample.cycles = sampled_.stamp_of_missed(next_);
  sampled_.record(sample, stack->capture, sampling.frames,
                  sleep.blocked && sleep.blocked->may_await_work);
  state_ = Asleep{sleep, KeptStack({stack->capture, sampling.frames, sample.cycles}), sample,
                  sampling.recorder.epoch()};
  next_ = tick.round + 1;
  return true;
}

void WorkerSampler::count_tick_for_safepoint(const Tick& tick, bool blocked) {
  requests_.stop();
  backlog_.drop(DropReason::kSuspendTimeout);
  next_ = tick.round + 1;
  const Capture capture = capture_task_only(sampled_.worker(), sampled_.sampling().labels);
  if (capture.drop != DropReason::kNone) return sampled_.drop(tick.round, 1, capture.drop);
  if (capture.worker != id()) return sampled_.drop(tick.round, 1, DropReason::kTaskFinished);
  Sample sample = sampled_.sample_at(tick.round);
  if (blocked) sample.state = SampleState::kSleeping;
  sampled_.turns().follow(sample, capture, blocked);
  ticks_.count(sample, capture);
  sampled_.worker().ticks_due.fetch_add(1);
}

bool WorkerSampler::awaits_answer() {
  return backlog_.size() != 0 && !backlog_.has_had_a_stack() && requests_.awaits_answer() &&
         !sampled_.probe().whereabouts().blocked;
}

void WorkerSampler::leave_to_timer(const Tick& tick) {
  if (std::holds_alternative<Asleep>(state_) && !sampled_.worker().at_safepoints_only.get()) {
    requests_.tend_timer(tick, looked_cpu_ns_, true);
  }
}

void WorkerSampler::apply_settings(Round next) {
  sampled_.describe();
  if (!alive()) return;
  const Sampling& sampling = sampled_.sampling();
  if (sampling.paused || !sampling.settings.threads.contains(id(), info().name)) {
    end_interval(next);
    sampled_.stop_counting_cpu();
    has_been_excluded_ = true;
  } else if (std::holds_alternative<Excluded>(state_)) {
    state_ = NotYetVisited{};
  }
  // Threads are mostly named just after they start, so the checks begin close and thin out.
  const Clock::time_point now = Clock::now();
  next_name_check_ = now + std::clamp<Clock::duration>(now - first_seen_, 1ms, 500ms);
}

void WorkerSampler::notice_rename(Round next) {
  const ShortName given = sampled_.worker().name.get();
  if (!given.view().empty() && given.view() != info().name) apply_settings(next);
}

void WorkerSampler::finish(Round next) {
  const bool was_sampled = !std::holds_alternative<Excluded>(state_);
  if (was_sampled && !alive() && !std::holds_alternative<NotYetVisited>(state_)) {
    // It may have lived on for some rounds after it was last seen.
    const Sampling& sampling = sampled_.sampling();
    const Round end = sampling.first_round_after(sampled_.worker().ended.get());
    next = std::clamp(end, next_, std::max(next_, sampling.latest_round));
    if (auto* asleep = std::get_if<Asleep>(&state_)) {
      // Whatever processor time it has used since then came after that sleep.
      const auto ran = time_between(looked_cpu_ns_, sampled_.worker().final_cpu_ns.get());
      next_ = next - std::min(next - next_, static_cast<Round>(ran / sampling.settings.period()));
      end_sleep(*asleep, 0);
      state_ = Awake{};
    }
    backlog_.add(take_rounds(next - next_, 0, sampled_.stamp_of_missed(next_)));
  }
  end_interval(next);
  sampled_.finish(was_sampled);
}

// Settles all that is open, so that nothing stands for `next` or any later round.
void WorkerSampler::end_interval(Round next) {
  if (std::holds_alternative<Excluded>(state_)) return;
  requests_.collect();
  requests_.stop();
  backlog_.settle_with_last_stacks();
  // It fell asleep before it gave any stack.
  if (const auto seen = backlog_.of_any_kind() == 1 ? look() : std::nullopt;
      seen && seen->sleep.blocked) {
    if (const auto stack = seen->sleep.walk(sampled_)) {
      backlog_.take_user_stack(
          {stack->capture, sampled_.sampling().frames, sampled_.sampling().clock.now()});
    }
  }
  backlog_.drop(alive() ? DropReason::kSuspendTimeout : DropReason::kTaskFinished);
  drop_owed_sleep();
  if (std::holds_alternative<Asleep>(state_)) {
    sampled_.sampling().recorder.writer().close(id(), next);
  }
  ticks_.record_without_frames();
  sampled_.turns().reset();
  state_ = Excluded{};
}

}  // namespace fiberscope
