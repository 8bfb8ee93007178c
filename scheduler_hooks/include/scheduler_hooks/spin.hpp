// Bounded waiting. Async-signal-safe.
#pragma once

#include <chrono>

#include "scheduler_hooks/processor.hpp"

namespace fiberscope {

using Clock = std::chrono::steady_clock;

// Whether `done` came true within `limit`.
template <typename Done>
bool spin_until(std::chrono::nanoseconds limit, Done done) noexcept {
  // Most waits end within the first burst, which then has not paid for reading the clock.
  constexpr int kBurst = 32;
  Clock::time_point deadline;
  for (;;) {
    for (int i = 0; i < kBurst; ++i) {
      if (done()) return true;
      processor::relax();
    }
    const Clock::time_point now = Clock::now();
    if (deadline == Clock::time_point{}) deadline = now + limit;
    if (now >= deadline) return done();
  }
}

}  // namespace fiberscope
