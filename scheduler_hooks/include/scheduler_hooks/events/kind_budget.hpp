// Limits how many new tasks a traced thread looks at to learn their kinds. One look takes about 12
// microseconds, most of it in system calls, which can be several times a short task's whole life.
//
// It is for one thread at a time, and async-signal-safe. All zero is a full budget.
#pragma once

#include <algorithm>
#include <cstdint>

namespace fiberscope {

class KindBudget {
 public:
  // Whether to look at a task. The clock may wrap around.
  bool take_one(std::uint32_t now_ms) noexcept {
    const std::uint64_t earned = std::uint64_t{now_ms - last_ms_} * kTasksPerMs;
    last_ms_ = now_ms;
    spent_ -= static_cast<std::uint32_t>(std::min<std::uint64_t>(spent_, earned));
    // The second half goes by lot, with chances that fall as it runs out. Otherwise the first few
    // tasks of each batch would take it all.
    random_ = random_ * 1664525 + 1013904223;
    if ((random_ >> 16) % (kLargestBurst / 2) >= kLargestBurst - spent_) return false;
    ++spent_;
    return true;
  }

 private:
  static constexpr std::uint32_t kTasksPerMs = 3;  // Under 4% of the thread's time.
  static constexpr std::uint32_t kLargestBurst = 4096;

  std::uint32_t last_ms_;
  std::uint32_t spent_;
  std::uint32_t random_;
};

}  // namespace fiberscope
