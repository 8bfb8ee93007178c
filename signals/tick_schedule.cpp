#include "signals/tick_schedule.hpp"

#include <algorithm>

namespace fiberscope {

TickSchedule::TickSchedule(Clock::time_point start, std::chrono::nanoseconds period,
                           std::uint64_t seed)
    : start_(start), period_(period), random_(seed) {
  draw();
}

void TickSchedule::draw() {
  const auto offset = std::uniform_int_distribution<std::int64_t>(0, period_.count() - 1)(random_);
  due_ = start_ + period_ * static_cast<std::int64_t>(next_) + std::chrono::nanoseconds(offset);
}

Tick TickSchedule::take(Clock::time_point now) {
  // A slightly late tick still counts. One later than this would speak for time that it never saw.
  const auto grace = std::max<std::chrono::nanoseconds>(period_, std::chrono::milliseconds(1));
  constexpr std::chrono::microseconds kUsualWakeUp{150};
  const auto current = static_cast<Round>((now - start_) / period_);
  const bool too_late = now > start_ + period_ * static_cast<std::int64_t>(next_ + 1) + grace;
  const Tick tick{too_late ? current : next_, too_late ? current - next_ : 0, now,
                  now - due_ > kUsualWakeUp};
  next_ = tick.round + 1;
  ++taken_;
  draw();
  return tick;
}

void TickSchedule::skip_to(Clock::time_point now) {
  const Round current = std::max(next_, static_cast<Round>((now - start_) / period_));
  skipped_ += current - next_;
  next_ = current;
  draw();
}

void TickSchedule::rest_after(Clock::time_point began, Clock::time_point now,
                              Clock::duration cpu_time) {
  const Clock::duration cost = now - began;
  // The least of these, so that a round that was preempted does not count as costly.
  const Clock::duration usual = std::min({cost, last_cost_, cpu_time});
  // Going to sleep and waking are rest too. For a short round they are most of it.
  constexpr std::chrono::microseconds kSleepAndWake{50};
  due_ = std::max(due_, now + std::max(usual, 3 * usual - kSleepAndWake));
  last_cost_ = cost;
}

}  // namespace fiberscope
