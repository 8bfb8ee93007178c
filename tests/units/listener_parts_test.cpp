// The listener's parts that need no thread and no signal.
#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "collector/cycle_clock.hpp"
#include "collector/stack_table.hpp"
#include "signals/confinement.hpp"
#include "signals/pause_histogram.hpp"
#include "signals/tick_schedule.hpp"
#include "signals/worker/tick_phase.hpp"
#include "signals/worker/user_mode_trigger.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// A counter at 3 GHz, to which a test adds a fault.
std::int64_t fault = 0;
std::uint64_t faulty_counter() noexcept {
  return static_cast<std::uint64_t>(3 * Clock::now().time_since_epoch().count() + fault) +
         (std::uint64_t{1} << 50);
}

TEST(UserModeTrigger, CountsAsRefusedWhereTheProgramCouldCloseItsDescriptor) {
  confinement::begin(false);
  EXPECT_FALSE(UserModeTrigger(gettid()).open(SIGURG));
  EXPECT_TRUE(UserModeTrigger::is_refused());
}

TEST(TickPhase, IsLearntFromTwoStacksThatAgreeAndHoldsForCallsThatKeptTheirCore) {
  TickPhase phase(4ms);
  Clock::duration off_core{};
  const auto note = [&](Clock::duration time, bool was_in_kernel) {
    return phase.note_stack(Clock::time_point(1001ms + time), time - off_core, was_in_kernel);
  };
  EXPECT_EQ(note(0ms, false), 0ms);
  EXPECT_EQ(note(7ms, true), 0ms);
  EXPECT_EQ(note(8ms, false), 0ms);
  EXPECT_EQ(note(15ms, true), 3ms);
  // One stack that is off the tick changes nothing.
  note(18ms, false);
  EXPECT_EQ(note(21ms, true), 1ms);
  // A short call's stack is ready a little sooner or later than those were.
  EXPECT_EQ(note(24ms - 50us, true), 0ms);
  EXPECT_EQ(note(28ms + 50us, true), 0ms);
  // The thread has moved to a core with a tick of its own.
  note(30ms, false);
  EXPECT_EQ(note(37ms, true), 3ms);
  // This call slept.
  off_core = 2ms;
  EXPECT_EQ(note(44ms, true), 0ms);
}

TEST(CycleClock, FallsBackToTheMonotonicClockWhenTheCounterJumps) {
  for (const std::int64_t jump :
       {std::int64_t{0}, -(std::int64_t{1} << 40), std::int64_t{1} << 40}) {
    fault = 0;
    CycleClock clock(faulty_counter);
    std::this_thread::sleep_for(20ms);
    const CycleClock::Reading before = clock.read_both();
    fault = jump;
    CycleClock::Reading last = before;
    for (int i = 0; i < 20; ++i) {
      std::this_thread::sleep_for(1ms);
      const CycleClock::Reading now = clock.read_both();
      EXPECT_GT(now.cycles, std::exchange(last, now).cycles);
    }
    EXPECT_EQ(clock.uses_counter(), jump == 0);
    const auto cycles =
        static_cast<std::uint64_t>(last.cycles) - static_cast<std::uint64_t>(before.cycles);
    EXPECT_NEAR(
        static_cast<double>(cycles) / static_cast<double>((last.time - before.time).count()), 3, 1);
  }
}

TEST(TickSchedule, PutsOneTickAtARandomPlaceInEachPeriod) {
  const Clock::time_point start = Clock::now();
  TickSchedule schedule(start, 1ms, 1);
  std::array<int, 4> by_quarter{};
  for (Round round = 0; round < 4000; ++round) {
    const Clock::duration offset = schedule.due() - start;
    ASSERT_EQ(static_cast<Round>(offset / 1ms), round);
    ++by_quarter.at(static_cast<std::size_t>(offset % 1ms / 250us));
    ASSERT_EQ(schedule.take(schedule.due()).missed, 0U);
  }
  for (const int count : by_quarter) EXPECT_NEAR(count, 1000, 140);
}

TEST(TickSchedule, OwnsUpToMissedTicksAndRestsAfterCostlyRounds) {
  const Clock::time_point start = Clock::now();
  TickSchedule schedule(start, 1ms, 1);
  const Tick late = schedule.take(start + 50ms);
  EXPECT_EQ(late.round, 50U);
  EXPECT_EQ(late.missed, 50U);
  schedule.rest_after(start + 50ms - 10ms, start + 50ms);
  EXPECT_LT(schedule.due(), start + 52ms);
  schedule.rest_after(start + 50ms - 10ms, start + 50ms);
  EXPECT_GT(schedule.due(), start + 79ms);
}

TEST(TickSchedule, DoesNotRestForTheTimeThatRoundsWaitedForACore) {
  const Clock::time_point start = Clock::now();
  TickSchedule schedule(start, 1ms, 1);
  EXPECT_FALSE(schedule.last_round_was_long());
  schedule.rest_after(start, start + 300ms);
  EXPECT_TRUE(schedule.last_round_was_long());
  schedule.rest_after(start + 300ms, start + 600ms, 10ms);
  EXPECT_GT(schedule.due(), start + 629ms);
  EXPECT_LE(schedule.due(), start + 630ms);
}

TEST(PauseHistogram, GivesQuantilesWithinThreePercent) {
  PauseHistogram histogram;
  EXPECT_EQ(histogram.quantile(0.5), 0U);
  for (std::uint64_t value = 1; value <= 100'000; ++value) histogram.add(value);
  EXPECT_NEAR(static_cast<double>(histogram.quantile(0.5)), 50'000, 1500);
  EXPECT_NEAR(static_cast<double>(histogram.quantile(0.99)), 99'000, 3000);
  histogram.add(UINT64_MAX);
  EXPECT_EQ(histogram.max(), UINT64_MAX);
}

TEST(StackTable, GivesIdsThatSpellTheStackEvenAfterForgetting) {
  std::vector<std::pair<StackId, Frame>> nodes(1);
  StackTable table(
      [&](StackId caller, Frame frame) {
        nodes.emplace_back(caller, frame);
        return StackId{nodes.size() - 1};
      },
      256);
  std::mt19937 random(1);
  for (int i = 0; i < 3000; ++i) {
    std::vector<Frame> frames(random() % 9);
    for (Frame& frame : frames) frame = Frame::absolute(1 + random() % 3);
    const StackId id = table.intern(frames);
    EXPECT_EQ(table.intern(frames), id);
    std::vector<Frame> spelt;
    for (auto at = static_cast<std::size_t>(id); at != 0;
         at = static_cast<std::size_t>(nodes[at].first)) {
      spelt.push_back(nodes[at].second);
    }
    ASSERT_TRUE(spelt == frames);
  }
  EXPECT_LE(table.memory_bytes(), 256U * 24);
}

}  // namespace
}  // namespace fiberscope
