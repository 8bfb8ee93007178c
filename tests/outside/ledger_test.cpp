#include <gtest/gtest.h>

#include <random>

#include "inspect/sampler/round_ledger.hpp"

namespace fiberscope::inspect {
namespace {

TEST(RoundLedger, GivesEachRoundOneSampleWhateverItIsTold) {
  std::mt19937 random(1);
  const Sample sleep{.state = SampleState::kSleeping};
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<int> covered(1000);
    RoundLedger ledger({}, 0, 1 + random() % 30, DropReason::kNoTimer, [&](const Sample& sample) {
      for (Round tick = 0; tick < sample.ticks; ++tick) ++covered.at(sample.round + tick);
    });
    RoundLedger::Totals totals;
    for (Round now = 0; now < 900; now += random() % 20) {
      for (auto count = random() % 6; count > 0; --count) {
        ledger.saw(now - std::min<Round>(now, random() % 10), now, {});
      }
      totals.on_core += random() % 6;
      totals.queued += random() % 3;
      ledger.settle(now, totals, random() % 3 == 0 ? &sleep : nullptr);
    }
    EXPECT_EQ(ledger.finish(1000), 1000U);
    EXPECT_EQ(std::ranges::count(covered, 1), 1000) << trial;
  }
}

TEST(RoundLedger, SharesRoundsOutByTheKernelsTotals) {
  std::map<std::string, Round> rounds;
  RoundLedger ledger({}, 0, 1000, DropReason::kNoTimer, [&](const Sample& sample) {
    const std::string_view kind = sample.dropped() ? name_of(sample.drop) : name_of(sample.state);
    rounds[std::string(sample.off_core ? "queued" : kind)] += sample.ticks;
  });
  for (Round round = 0; round < 20; ++round) ledger.saw(round, round, {});
  const Sample sleep{.state = SampleState::kSleeping};
  ledger.settle(100, {.on_core = 31, .queued = 25}, &sleep);
  ledger.finish(100);
  EXPECT_EQ(rounds, (std::map<std::string, Round>{
                        {"running", 20}, {"queued", 25}, {"no_timer", 10}, {"sleeping", 45}}));
}

}  // namespace
}  // namespace fiberscope::inspect
