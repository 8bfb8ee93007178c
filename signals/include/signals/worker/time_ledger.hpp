// Divides one thread's rounds into awake and asleep, so that they add up to the kernel's totals.
// Runs on the listener.
//
// A look at the thread is not enough. A late listener has not looked at all, and a punctual one
// tends to wake together with threads that nap, and to keep them waiting for its core. So the
// ledger holds the time that the kernel has counted and no round has been billed for yet. It fills
// missed rounds from that, and overrules a look once the two are a few ticks apart.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "recording/events.hpp"

namespace fiberscope {

enum class ThreadState : std::uint8_t { kOnCore, kRunnable, kAsleep };

struct KernelTimes {
  std::uint64_t cpu_ns = 0;
  // The time that it has waited for a core, short of a wait that is going on. Nothing if the kernel
  // does not tell.
  std::optional<std::uint64_t> queued_ns;
  std::uint64_t timeslices = 0;
};

class TimeLedger {
 public:
  explicit TimeLedger(std::chrono::nanoseconds period) : period_ns_(period.count()) {}

  struct Division {
    Round woken = 0;  // The last rounds of the sleep that has ended, spent waiting for a core.
    // These three add up to the missed rounds.
    Round on_core = 0;
    Round off_core = 0;
    Round asleep = 0;
    ThreadState now = ThreadState::kAsleep;  // What to bill this round to.
    bool has_run = false;  // The kernel's totals have this round on a core, whatever was seen.
  };

  // Forgets all that came before these totals.
  void restart(const KernelTimes& times);
  // `slept` is how many rounds of a sleep that has just ended can still be taken back.
  Division divide(const KernelTimes& times, ThreadState seen, Round missed, Round slept);
  // For rounds in which the thread is known to have done nothing but wait for a core.
  void bill_off_core(Round rounds) { queue_debt_ns_ -= in_ns(rounds); }

  // Whether the thread has been seen asleep in the last few looks.
  [[nodiscard]] bool sleeps_often() const { return looks_since_sleep_ < kRecentLooks; }

 private:
  static constexpr int kRecentLooks = 16;

  [[nodiscard]] std::int64_t in_ns(Round rounds) const {
    return static_cast<std::int64_t>(rounds) * period_ns_;
  }
  [[nodiscard]] Round rounds_in(std::int64_t ns, Round most) const;
  [[nodiscard]] std::int64_t debt_ns() const { return cpu_debt_ns_ + queue_debt_ns_; }
  [[nodiscard]] ThreadState judge(ThreadState seen) const;

  std::int64_t period_ns_;
  KernelTimes last_;
  // What the kernel has counted, less what has been billed.
  std::int64_t cpu_debt_ns_ = 0;
  std::int64_t queue_debt_ns_ = 0;
  int looks_since_sleep_ = kRecentLooks;
};

}  // namespace fiberscope
