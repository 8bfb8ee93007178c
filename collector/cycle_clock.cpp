#include "collector/cycle_clock.hpp"

#include <algorithm>
#include <cmath>

#include "scheduler_hooks/processor.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

double nanoseconds(Clock::duration duration) { return static_cast<double>(duration.count()); }
double cycles_between(Cycles from, Cycles to) {
  return static_cast<double>(static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from));
}

}  // namespace

CycleClock::Counter CycleClock::processor_counter() {
  static const bool kSteady = processor::has_steady_cycles();
  return kSteady ? processor::read_cycles : nullptr;
}

CycleClock::CycleClock(Counter counter) : counter_(counter) {
  const Clock::time_point time = Clock::now();
  last_ =
      counter != nullptr ? counter() : static_cast<std::uint64_t>(time.time_since_epoch().count());
  first_ = trusted_ = {Cycles{last_}, time};
  first_ = read_both();
}

Cycles CycleClock::at(Clock::time_point time) const {
  const auto since = static_cast<std::int64_t>(nanoseconds(time - trusted_.time) * cycles_per_ns_);
  return Cycles{static_cast<std::uint64_t>(trusted_.cycles) + static_cast<std::uint64_t>(since)};
}

Cycles CycleClock::now() {
  std::uint64_t value = counter_ != nullptr ? counter_() : 0;
  if (value < last_) abandon_counter();
  if (counter_ == nullptr) value = static_cast<std::uint64_t>(at(Clock::now()));
  last_ = counter_ != nullptr ? value : std::max(value, last_ + 1);
  return Cycles{last_};
}

CycleClock::Reading CycleClock::read_both() {
  // A preemption between the two clocks would look like a jump of one of them.
  constexpr int kAttempts = 8;
  // Far more than three clock readings take, and less than a preemption.
  constexpr auto kTogether = 5us;
  const std::uint64_t last_before = last_;
  Reading reading{};
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    reading.time = Clock::now();
    reading.cycles = now();
    if (Clock::now() - reading.time < kTogether) break;
  }
  if (counter_ == nullptr) return reading;

  const double elapsed = nanoseconds(reading.time - trusted_.time);
  const double counted = cycles_between(trusted_.cycles, reading.cycles) / cycles_per_ns_;
  // Over 1 ms, readings that are good to kTogether give the rate to within 1%.
  const bool calibrated = trusted_.time - first_.time > 1ms;
  // Well beyond that error and any slewing of the monotonic clock, so the counter has jumped.
  if (calibrated && std::abs(counted - elapsed) > nanoseconds(100us) + elapsed / 10) {
    last_ = last_before;
    abandon_counter();
    return {now(), Clock::now()};
  }
  trusted_ = reading;
  // Until ten times kTogether has passed, the rate would be mostly noise.
  if (reading.time - first_.time > 50us) {
    cycles_per_ns_ =
        cycles_between(first_.cycles, reading.cycles) / nanoseconds(reading.time - first_.time);
  }
  return reading;
}

void CycleClock::abandon_counter() {
  if (counter_ == nullptr) return;
  counter_ = nullptr;
  // Stamps already handed out may be ahead of where the monotonic clock would carry on.
  const double expected = nanoseconds(Clock::now() - trusted_.time) * cycles_per_ns_;
  if (cycles_between(trusted_.cycles, Cycles{last_}) > expected)
    trusted_ = {Cycles{last_}, Clock::now()};
}

}  // namespace fiberscope
