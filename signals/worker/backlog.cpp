#include "signals/worker/backlog.hpp"

#include <algorithm>
#include <utility>

namespace fiberscope {
namespace {

// More tasks than this take turns too quickly for one's last stack to be recent.
constexpr std::size_t kTasksRemembered = 16;

// More rounds than this are a stretch that the listener missed, which one hit should not decide on.
constexpr Round kMostForTrigger = 6;
// What a thread spends between getting a core back and taking a signal that has waited with it.
constexpr std::uint64_t kResumptionNs = 100'000;

constexpr std::chrono::milliseconds kShortWait{20};  // Just under what `stalls` lists.
constexpr std::chrono::milliseconds kLongSleep{100};

}  // namespace

void Backlog::Rounds::merge(const Rounds& other) {
  if (other.count == 0) return;
  Rounds sum = count == 0 || other.first < first ? other : *this;
  sum.last = count == 0 ? other.last : std::max(last, other.last);
  sum.count = count + other.count;
  sum.off_core = off_core + other.off_core;
  sum.displaced = displaced + other.displaced;
  *this = sum;
}

Backlog::Rounds Backlog::take_earliest(Round count) {
  if (count >= any_.count) return std::exchange(any_, {});
  Rounds part = any_;
  part.count = count;
  part.off_core = any_.off_core * count / any_.count;
  part.displaced = any_.displaced * count / any_.count;
  any_.displaced -= part.displaced;
  part.last = any_.first + count - 1;
  any_.count -= count;
  any_.off_core = std::min(any_.count, any_.off_core - part.off_core);
  any_.first += count;
  any_.began = sampled_.stamp_of_missed(any_.first);
  return part;
}

void Backlog::begin_wait(const Answer& known, std::uint64_t cpu_ns) {
  end_wait();
  waiter_cpu_ns_ = cpu_ns;
  waiter_.keep(known);
  // The round in which it was first seen waiting is a part of the wait after all.
  if (any_.count == 1 && any_.off_core == 1 && any_.turn == turn_of(known.capture)) {
    wait_ = std::exchange(any_, {});
  }
}

void Backlog::end_wait(const Answer* next, bool is_exact) {
  if (wait_.count == 0) return;
  const Rounds waited = std::exchange(wait_, {});
  const Answer known = waiter_.answer();
  if (known.capture.walk.depth != 0) return record(waited, known);
  const bool next_fits = next != nullptr && turn_of(next->capture) == waited.turn;
  KeptStack* earlier =
      last_ != nullptr ? &last_by_task_[static_cast<std::size_t>(waiter_.task()) % kTasksRemembered]
                       : nullptr;
  const bool goes_on = next == nullptr && sampled_.current_turn() == waited.turn;
  const bool earlier_fits = earlier != nullptr && !earlier->empty() &&
                            earlier->task() == waiter_.task() &&
                            (is_recent(*earlier) || !(next_fits || goes_on));
  if (next_fits && (is_exact || !earlier_fits)) return record(waited, *next);
  if (earlier_fits) {
    const Answer stack = earlier->answer();
    Capture capture = stack.capture;
    capture.turn = waited.turn.second;
    capture.in_callback = known.capture.in_callback;
    return record(waited, {capture, stack.frames, known.cycles});
  }
  const bool may_be_a_stall = sampled_.sampling().settings.period() * waited.count > kShortWait;
  // A short wait of one task among many is left to chance, as its running time is.
  if (!goes_on && may_be_a_stall) return record(waited, known, StackEnd::kNoContext);
  if (goes_on || last_ == nullptr) return any_.merge(waited);
  record(waited, last_->answer());
}

Answer Backlog::with_round(Answer answer) const {
  answer.round = std::max<Round>(sampled_.recorded_until(), 1) - 1;
  return answer;
}

void Backlog::keep(const Answer& answer) {
  if (answer.capture.drop != DropReason::kNone) return;
  last_by_task_.resize(kTasksRemembered);
  last_ = &last_by_task_[static_cast<std::size_t>(answer.capture.task.id) % kTasksRemembered];
  // The very last stack before a wait is not a fair draw either, as waits begin on the kernel's
  // tick.
  constexpr unsigned kOneIn = 4;
  if (last_->empty() || last_->task() != answer.capture.task.id || !is_recent(*last_) ||
      sampled_.sampling().random() % kOneIn == 0) {
    last_->keep(with_round(answer));
  }
}

void Backlog::take_user_stack(const Answer& answer) {
  // One that no round is waiting for may be from just after a wait.
  const bool is_fair = any_.count != 0;
  record(std::exchange(any_, {}), answer);
  if (is_fair || last_ == nullptr) keep(answer);
}

bool Backlog::is_long_on_core() const { return any_.on_core() > kMostForTrigger; }

void Backlog::note_kernel_hit() {
  if (any_.count <= kMostForTrigger) kernel_.merge(std::exchange(any_, {}));
}

// The stacks share the rounds equally, as they come a tick apart. But a long system call gives only
// one, as it returns. Where equal shares are far from it, they go by the time that led up to each.
Round Backlog::share_of(const TimerPlace& place) const {
  const auto period = sampled_.sampling().settings.period();
  const Round on_core = any_.on_core();
  const auto later = static_cast<Round>(place.after / period);
  const Round own =
      std::min(static_cast<Round>(place.before / period), on_core - std::min(on_core, later));
  if (place.left == 1 || own + later == 0) return place.equal_part(any_.count);
  const Round by_time = on_core * own / (own + later);
  const Round apart =
      std::max(by_time, place.equal_part(on_core)) - std::min(by_time, place.equal_part(on_core));
  return period * apart > std::max<Clock::duration>(kernel_tick(), period)
             ? any_.count * own / (own + later)
             : place.equal_part(any_.count);
}

// Each stack should weigh a tick. One from a system call comes late, and would take the time since
// its tick from the stack that follows it. A part of a round is rounded by lot.
Round Backlog::without_end_of_call(Round share, Clock::duration past_tick) const {
  if (share == 0 || past_tick == Clock::duration{}) return share;
  const auto period = sampled_.sampling().settings.period();
  std::uniform_int_distribution<Clock::rep> part(0, period.count() - 1);
  const Clock::duration drawn(part(sampled_.sampling().random));
  return share - std::min(static_cast<Round>((past_tick + drawn) / period), share - 1);
}

void Backlog::take_timer_stack(const TimerQueue::Entry& entry, const TimerPlace& place,
                               bool has_trigger) {
  const Answer answer{entry.capture, entry.frames, sampled_.sampling().clock.at(entry.time)};
  const bool was_in_kernel = entry.was_in_kernel;
  const Clock::duration past_tick =
      tick_phase_.note_stack(entry.time, std::chrono::nanoseconds(entry.cpu_ns), was_in_kernel);
  // A late interrupt can pass for a hit in the kernel, and a thread that never goes there would
  // keep such rounds for ever. Giving them to any stack after this many understates a share of the
  // kernel by at most 1.1 points.
  constexpr int kLongestWait = 32;
  const bool is_exact = entry.cpu_ns - waiter_cpu_ns_ < kResumptionNs;
  end_wait(&answer, is_exact);
  const bool serves_any = !has_trigger || is_exact || any_.count > kMostForTrigger;
  Round share = serves_any ? share_of(place) : 0;
  const bool is_shared_equally = place.left > 1 && share <= place.equal_part(any_.count);
  if (!has_trigger && !is_shared_equally) share = without_end_of_call(share, past_tick);
  Rounds rounds = share != 0 ? take_earliest(share) : Rounds{};
  if (was_in_kernel || kernel_.count == 0 || ++user_stacks_in_a_row_ == kLongestWait) {
    rounds.merge(std::exchange(kernel_, {}));
    user_stacks_in_a_row_ = 0;
  }
  record(rounds, answer);
  if (serves_any || last_ == nullptr) keep(answer);
  if (was_in_kernel && answer.capture.drop == DropReason::kNone)
    last_from_kernel_.keep(with_round(answer));
  if (serves_any && any_.count != 0) any_.turn = turn_of(answer.capture);
}

void Backlog::take_sleep_stack(const Answer& answer) {
  if (any_.off_core == 0) return;
  Rounds waited = any_;
  waited.count = any_.off_core;
  any_.count -= std::exchange(any_.off_core, 0);
  any_.displaced = 0;
  record(waited, answer);
}

void Backlog::note_end_of_sleep(Cycles began, Round rounds) {
  if (sampled_.sampling().settings.period() * rounds <= kLongSleep) return;
  if (last_ != nullptr && is_recent(*last_)) settle_any_with_last_stack();
  slept_at_ = began;
}

void Backlog::record(const Rounds& rounds, const Answer& answer, StackEnd end) {
  if (rounds.count == 0) return;
  Sample sample{.cycles = rounds.began, .round = rounds.first, .worker = sampled_.info().id};
  sample.end = end;
  // One round off the core is the listener's own doing.
  sample.off_core = rounds.off_core > 1 && 2 * rounds.off_core > rounds.count;
  // With the flag, zero would stand for a recording that does not know.
  sample.queued_percent = static_cast<std::uint8_t>(
      std::max<Round>(100 * rounds.queued() / rounds.count, sample.off_core ? 1 : 0));
  // Only then was the stack's task on the worker in those rounds. If not, the sample lies where the
  // stack was taken, and has their weight.
  const bool is_same_turn = rounds.turn == turn_of(answer.capture);
  if (!is_same_turn) {
    sample.cycles = answer.cycles;
    sample.round = answer.round.value_or(std::max(rounds.last + 1, sampled_.recorded_until()) - 1);
  }
  if (is_same_turn && rounds.count == rounds.last - rounds.first + 1) {
    sample.ticks = rounds.count;
  } else if (rounds.count > 1) {
    sample.weight_ns = sampled_.sampling().ns_of(rounds.count);
  }
  sampled_.record(sample, answer.capture, answer.frames);
}

void Backlog::settle_with_last_stacks() {
  end_wait();
  if (last_ == nullptr) return;
  record(std::exchange(kernel_, {}),
         (last_from_kernel_.empty() ? *last_ : last_from_kernel_).answer());
  settle_any_with_last_stack();
}

void Backlog::settle_any_with_last_stack() {
  if (any_.count - any_.off_core <= sampled_.sampling().most_unseen_rounds()) {
    record(std::exchange(any_, {}), last_->answer());
  }
}

void Backlog::drop(DropReason reason) {
  end_wait();
  for (Rounds* rounds : {&kernel_, &any_}) {
    const Rounds lost = std::exchange(*rounds, {});
    if (lost.count != 0) sampled_.drop(lost.last + 1 - lost.count, lost.count, reason);
  }
}

}  // namespace fiberscope
