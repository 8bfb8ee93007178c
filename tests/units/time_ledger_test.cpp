// The ledger against simulated threads, whose every microsecond is known.
#include "signals/worker/time_ledger.hpp"

#include <gtest/gtest.h>

#include <random>

namespace fiberscope {
namespace {

constexpr std::uint64_t kLedgerPeriodNs = 1'000'000;

Round awake_in(const TimeLedger::Division& division) {
  return division.woken + division.on_core + division.off_core +
         (division.now != ThreadState::kAsleep ? 1 : 0);
}

TEST(TimeLedger, AgreesWithTheKernelHoweverBiasedAndLateTheLooksAre) {
  std::mt19937_64 random(14);
  for (int trial = 0; trial < 50; ++trial) {
    const std::uint64_t awake_percent = 5 + random() % 90;
    const std::uint64_t seen_awake_percent = 10 + random() % 50;
    const Round most_missed = 1 + random() % 20;
    TimeLedger ledger{std::chrono::nanoseconds(kLedgerPeriodNs)};
    KernelTimes times{0, 0, 0};
    ledger.restart(times);
    Round billed = 0;
    for (int look = 0; look < 2000; ++look) {
      const Round missed = random() % most_missed;
      const std::uint64_t awake_ns = (missed + 1) * kLedgerPeriodNs * awake_percent / 100;
      times = {times.cpu_ns + awake_ns / 2, *times.queued_ns + awake_ns / 2, times.timeslices + 1};
      const bool seen_awake = random() % 100 < seen_awake_percent;
      const auto division =
          ledger.divide(times, seen_awake ? ThreadState::kOnCore : ThreadState::kAsleep, missed, 0);
      ASSERT_EQ(division.on_core + division.off_core + division.asleep, missed);
      billed += awake_in(division);
    }
    const double truth = static_cast<double>(times.cpu_ns + *times.queued_ns) / kLedgerPeriodNs;
    EXPECT_NEAR(static_cast<double>(billed), truth, 5 + truth / 100) << trial;
  }
}

TEST(TimeLedger, TakesTheWaitForACoreOutOfTheSleepBeforeIt) {
  TimeLedger ledger{std::chrono::nanoseconds(kLedgerPeriodNs)};
  ledger.restart({0, 0, 1});
  ledger.divide({0, 0, 1}, ThreadState::kAsleep, 0, 0);
  const auto division =
      ledger.divide({kLedgerPeriodNs, 30 * kLedgerPeriodNs, 2}, ThreadState::kOnCore, 0, 100);
  EXPECT_EQ(division.woken, 30U);
  EXPECT_EQ(division.now, ThreadState::kOnCore);
}

TEST(TimeLedger, NeverHasAThreadSleepForTimeThatAHypervisorTook) {
  TimeLedger ledger{std::chrono::nanoseconds(kLedgerPeriodNs)};
  ledger.restart({0, 0, 1});
  for (std::uint64_t look = 1; look <= 100; ++look) {
    EXPECT_EQ(
        awake_in(ledger.divide({look * 5 * kLedgerPeriodNs, 0, 1}, ThreadState::kOnCore, 9, 0)),
        10U);
  }
}

}  // namespace
}  // namespace fiberscope
