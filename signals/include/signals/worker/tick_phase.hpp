// Tells how long after the kernel's tick a stack of one thread's CPU timer was taken. One from user
// mode comes right on a tick, and so shows where the ticks fall. One from a system call comes as
// the call returns. Runs on the listener.
#pragma once

#include <chrono>
#include <optional>
#include <utility>

#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

class TickPhase {
 public:
  explicit TickPhase(Clock::duration tick) : tick_(tick) {}

  // For each stack, in order. Returns for how long its call has computed since the last tick, or
  // zero if that is not known.
  Clock::duration note_stack(Clock::time_point time, Clock::duration cpu_time, bool was_in_kernel) {
    const Clock::duration passed = time - std::exchange(last_time_, time);
    const bool kept_its_core = cpu_time - std::exchange(last_cpu_time_, cpu_time) > passed * 9 / 10;
    if (was_in_kernel) return known_ && kept_its_core ? since(*known_, time) : Clock::duration{};
    // One may have waited for a core, so it takes two in a row that agree.
    if (candidate_ && since(*candidate_, time) == Clock::duration{}) known_ = time;
    candidate_ = time;
    return {};
  }

 private:
  [[nodiscard]] Clock::duration since(Clock::time_point a_tick, Clock::time_point time) const {
    // How much the delivery of a signal and a walk vary.
    constexpr std::chrono::microseconds kJitter{150};
    const Clock::duration past = (time - a_tick) % tick_;
    return past < kJitter || past > tick_ - kJitter ? Clock::duration{} : past;
  }

  Clock::duration tick_;
  Clock::time_point last_time_;
  Clock::duration last_cpu_time_{};
  std::optional<Clock::time_point> candidate_;
  std::optional<Clock::time_point> known_;
};

}  // namespace fiberscope
