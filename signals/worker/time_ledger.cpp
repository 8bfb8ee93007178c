#include "signals/worker/time_ledger.hpp"

#include <algorithm>

namespace fiberscope {
namespace {

// A look is believed while the books are within this many rounds. Rounding alone can make it one.
constexpr Round kTolerance = 2;

std::int64_t growth(std::uint64_t from, std::uint64_t to) {
  return static_cast<std::int64_t>(to - std::min(from, to));
}

}  // namespace

void TimeLedger::restart(const KernelTimes& times) {
  last_ = times;
  cpu_debt_ns_ = queue_debt_ns_ = 0;
}

Round TimeLedger::rounds_in(std::int64_t ns, Round most) const {
  return ns <= 0 ? 0 : std::min(most, static_cast<Round>((ns + period_ns_ / 2) / period_ns_));
}

TimeLedger::Division TimeLedger::divide(const KernelTimes& times, ThreadState seen, Round missed,
                                        Round slept) {
  const bool has_totals = times.queued_ns && last_.queued_ns;
  const bool kept_its_core = has_totals && times.timeslices == last_.timeslices;
  cpu_debt_ns_ += growth(last_.cpu_ns, times.cpu_ns);
  if (has_totals) queue_debt_ns_ += growth(*last_.queued_ns, *times.queued_ns);
  last_ = times;
  const bool is_awake = seen != ThreadState::kAsleep;
  looks_since_sleep_ = is_awake ? std::min(looks_since_sleep_ + 1, kRecentLooks) : 0;

  Division division;
  const std::int64_t for_this_round = is_awake ? period_ns_ : 0;
  division.woken =
      rounds_in(std::min(debt_ns() - in_ns(missed) - for_this_round, queue_debt_ns_), slept);
  bill_off_core(division.woken);

  Round awake = rounds_in(debt_ns() - for_this_round, missed);
  // The totals lack a wait that is going on, and the time that a hypervisor took. With no sign that
  // the thread ever sleeps, those explain what is missing.
  const bool is_explained = seen == ThreadState::kRunnable || !has_totals || kept_its_core ||
                            missed - awake <= kTolerance;
  if (!sleeps_often() && slept == 0 && is_explained) awake = missed;
  division.on_core =
      rounds_in(cpu_debt_ns_ - (seen == ThreadState::kOnCore ? period_ns_ : 0), awake);
  division.off_core = awake - division.on_core;
  division.asleep = missed - awake;
  cpu_debt_ns_ -= in_ns(division.on_core);
  bill_off_core(division.off_core);

  division.now = has_totals ? judge(seen) : seen;
  // The listener takes a core from a busy thread for a moment, and so always finds it waiting.
  const bool has_run = division.now == ThreadState::kOnCore || cpu_debt_ns_ > queue_debt_ns_;
  division.has_run = has_run || !has_totals;
  if (division.now != ThreadState::kAsleep) (has_run ? cpu_debt_ns_ : queue_debt_ns_) -= period_ns_;

  if (!has_totals) restart(times);
  const std::int64_t not_yet_counted = seen == ThreadState::kRunnable ? in_ns(missed + 1) : 0;
  if (!sleeps_often() && debt_ns() < -not_yet_counted) {
    cpu_debt_ns_ = 0;
    queue_debt_ns_ = -not_yet_counted;
  }
  return division;
}

ThreadState TimeLedger::judge(ThreadState seen) const {
  if (seen != ThreadState::kAsleep) {
    return sleeps_often() && debt_ns() < -in_ns(kTolerance) ? ThreadState::kAsleep : seen;
  }
  if (debt_ns() <= in_ns(kTolerance + 1)) return seen;
  return cpu_debt_ns_ > queue_debt_ns_ ? ThreadState::kOnCore : ThreadState::kRunnable;
}

}  // namespace fiberscope
