// The numbers in a recording agree with the program's own clock and with the kernel's totals.
#include <gmock/gmock.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>

#include "figures.hpp"
#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

Words shares(const std::string& scenario, int number = 0) {
  return {built("busy-shares"), scenario, std::to_string(number)};
}

using CaptureAndScenario = std::pair<std::string, std::string>;
class TimeInTheKernel : public testing::TestWithParam<CaptureAndScenario> {};
INSTANTIATE_TEST_SUITE_P(Busy, TimeInTheKernel,
                         testing::Values(CaptureAndScenario{"suspend", "calls_wrapped"},
                                         CaptureAndScenario{"suspend", "calls_raw"},
                                         CaptureAndScenario{"suspend", "faults"},
                                         CaptureAndScenario{"timer", "calls_raw"}),
                         [](auto& both) { return both.param.first + "_" + both.param.second; });

TEST_P(TimeInTheKernel, GetsItsShareAndNoMore) {
  const auto [result, seen] = record({"--capture", GetParam().first}, shares(GetParam().second, 3));
  const double truth = figures_in(result.out).at("percent") / 100;
  // A thread tends to lose its core in a call, and the program leaves those waits out too.
  const Seen on_core = seen.where([](const SeenSample& sample) { return !sample.off_core; });
  EXPECT_NEAR(on_core.through("in_kernel").ticks() / on_core.ticks(), truth,
              0.05 + share_tolerance(truth, on_core.effective_size()))
      << seen.text();
}

TEST(LongSystemCalls, AreNotBilledToTheCodeThatFollowsThem) {
  for (const Words& flags : {Words{"--rate", "100"}, Words{"--capture", "timer"}}) {
    const Seen seen = record(flags, shares("long_calls", 180)).seen;
    // That code never takes 8 ms, and one hit may stand for seven rounds on a core at most.
    const Seen heavy = seen.through("between_calls").where([](const SeenSample& sample) {
      return sample.weight_ns / 100 * (100U - sample.queued_percent) > 75'000'000;
    });
    // A call may return in the microseconds for which the listener awaits a hit.
    EXPECT_LE(heavy.size(), 1U) << flags[0] << seen.text();
    EXPECT_GT(seen.through("readv").size(), 8U) << flags[0] << seen.text();
  }
}

// The programs that the test starts inherit it.
void keep_to_one_core() {
  cpu_set_t one_core{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one_core);
  ASSERT_EQ(sched_setaffinity(0, sizeof one_core, &one_core), 0);
}

TEST(RunningTime, OfAWorkerThatNapsOnTheListenersCore) {
  keep_to_one_core();
  const auto [result, seen] = record({}, shares("naps"));
  const double truth = figures_in(result.out).at("awake_ms");
  // The kernel's figure includes the start of the process.
  EXPECT_NEAR(running_ms(seen, 0), truth, 0.05 * truth + 100) << seen.text();
}

TEST(RunningTime, OfManyBusyThreads) {
  for (const char* capture : {"suspend", "timer"}) {
    const auto [result, seen] =
        record({"--all-tasks", "--capture", capture}, shares("busy_threads", 16));
    const auto awake = figures_in(result.out);
    ASSERT_EQ(awake.size(), 16U);
    for (const auto& [worker, truth] : awake) {
      // The kernel's figure lacks the time that a hypervisor took.
      EXPECT_NEAR(running_ms(seen, static_cast<std::uint32_t>(std::stoi(worker))), truth,
                  0.1 * truth)
          << capture << worker;
    }
    EXPECT_LT(dropped_percent(seen), 10) << seen.text();
  }
}

TEST(RunningTime, OfManyThreadsThatNap) {
  const auto [result, seen] = record({}, shares("napping_threads", 200));
  double truth = 0;
  double billed = 0;
  for (const auto& [worker, ms] : figures_in(result.out)) {
    truth += ms;
    billed += running_ms(seen, static_cast<std::uint32_t>(std::stoi(worker)));
  }
  // Each thread's books may be three ticks out.
  EXPECT_NEAR(billed, truth, 0.1 * truth + 3 * 200) << seen.text();
}

TEST(RunningTime, OfABurstThatEndsTheListenersDoze) {
  const auto [result, seen] = record({}, shares("wakes_from_idle", 100));
  const auto figures = figures_in(result.out);
  // One look may stand for 10 ms, at either end. A wait for a core gets a recent stack, which in so
  // short a burst can be from just before or after it.
  const double billed = seen.through("slow_callback").ticks();
  EXPECT_GT(billed, figures.at("cpu_ms") - 30) << seen.text();
  EXPECT_LT(billed, figures.at("awake_ms") + 30) << seen.text();
}

TEST(WaitsForACore, GetNoStackFromBeyondALongSleep) {
  keep_to_one_core();
  const Seen seen = record({}, shares("changes_its_work", 8)).seen.on(0);
  const Seen sleeps = seen.in(SampleState::kSleeping).through("usleep");
  const Seen waits = seen.through("_kind").where([](auto& sample) { return sample.off_core; });
  const Seen misplaced = waits.where([&](const SeenSample& wait) {
    const auto turn =
        std::ranges::count_if(sleeps, [&](auto& sleep) { return sleep.cycles < wait.cycles; });
    return wait.through(turn % 2 == 0 ? "second_kind" : "first_kind");
  });
  EXPECT_GT(waits.ticks(), 100) << seen.text();
  // A few rounds still wait for a stack from the kernel, however long that takes.
  EXPECT_LT(misplaced.ticks(), 0.08 * waits.ticks()) << misplaced.text();
}

TEST(RunningTime, OfThreadsThatEndDuringTheListenersDoze) {
  for (const int sleep_ms : {0, 700}) {
    const auto [result, seen] = record({}, shares("has_short_threads", sleep_ms));
    double billed = 0;
    for (std::uint32_t worker = 1; worker <= 5; ++worker) billed += running_ms(seen, worker);
    // Each may be two ticks short, and waits for a core come on top.
    EXPECT_GE(billed, figures_in(result.out).at("cpu_ms") - 2 * 5) << seen.text();
  }
}

TEST(ShortTasks, AddUpToTheirLifetimes) {
  const auto [result, seen] = record({"--all-tasks"}, shares("short_tasks"));
  const auto of_fibers = [&profile = seen.profile()](const SeenSample& sample) {
    return !profile.task(sample.task).is_thread;
  };
  const double truth = figures_in(result.out).at("lifetimes_ms");
  // A round finds either a whole burst of 50 or none.
  const auto rounds = static_cast<double>(seen.profile().status.rounds_taken);
  const double all = 50.0 * static_cast<double>(seen.profile().status.rounds);
  EXPECT_NEAR((seen.where(of_fibers).ticks() + seen.drops().where(of_fibers).ticks()) / all,
              truth / all, share_tolerance(truth / all, rounds / 2))
      << seen.text();
}

TEST(ShortRuns, GetNoExtraTickAtALowRate) {
  constexpr int kRuns = 12;
  double ticks = 0;
  for (int index = 0; index < kRuns; ++index) {
    ticks += record({"--all-tasks", "--rate", "0.1"}, shares("sleeps", 30)).seen.ticks();
  }
  // Each has a chance of about 1 in 200 to meet its tick.
  EXPECT_LT(ticks, 3.5);
}

TEST(Sleep, AfterAJumpOutOfACallHasItsOwnStack) {
  const Seen asleep = record({}, shares("jumps_out_of_a_call")).seen.in(SampleState::kSleeping);
  EXPECT_GT(asleep.through("wait_unwrapped").ticks(), 200) << asleep.text();
}

TEST(Sleep, HasAWholeStackInAProgramWithFramePointers) {
  const Seen asleep = record({}, {built("busy-frame-pointers")}).seen.in(SampleState::kSleeping);
  for (const char* function : {"sleep_with_buffer", "called_by_pointer"}) {
    EXPECT_GT(asleep.through(function).through("outer").through("main").ticks(), 100)
        << asleep.text();
  }
  EXPECT_LT(asleep.through("long_gone").ticks(), 50) << asleep.text();
}

TEST(Stall, ThatCausesASnapshotIsListedInIt) {
  for (const auto& [threshold, length] : {std::pair("50ms", 200), std::pair("8ms", 20)}) {
    const TempDir folder;
    const Result result =
        fiberscope(Words{"record", "--snapshot-on-stall", threshold, "-o", folder / "run", "--"} +
                   shares("stalls_its_loop", length));
    int snapshots = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
      if (!file.path().filename().string().starts_with("run.stall.")) continue;
      ++snapshots;
      EXPECT_THAT(fiberscope({"stalls", "--json", file.path()}).out,
                  testing::HasSubstr("duration_ns"))
          << threshold;
    }
    if (length == 200) {
      EXPECT_EQ(snapshots, 1) << result;
    }
  }
}

TEST(Realloc, ThatFailsFreesNothing) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer has the allocator";
  const Seen seen = record({"--alloc"}, {built("busy-confined"), "fails_to_grow"}).seen;
  std::uint64_t live = 0;
  for (const Allocation& block : seen.profile().allocations) {
    if (!block.free && seen.through(block.stack, "main")) live += block.size;
  }
  EXPECT_EQ(live >> 20, 7 * 16 + 32);
}

TEST(Literal, IsReadAgainAfterItsLibraryIsUnloaded) {
  const Seen seen = record({}, {built("busy-zone-host"), built_library("libzone-north.so"),
                                built_library("libzone-south.so")})
                        .seen;
  for (const std::string zone : {"north", "south"}) {
    const Seen inside = seen.where([&](const SeenSample& sample) {
      return seen.profile().label_set(sample.label_set).zones == Words{zone};
    });
    EXPECT_GT(inside.ticks(), 100) << zone;
  }
}

}  // namespace
}  // namespace fiberscope::test
