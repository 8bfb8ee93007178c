// Runtimes that copy a parked task's frames away, and run another task at the same addresses.
#include <gmock/gmock.h>

#include "support/checks.hpp"

namespace fiberscope::test {
namespace {

// Each function is one task's, and all of that task's frames are under it.
void expect_one_task_in_each(const Seen& seen, const Words& functions) {
  for (const std::string& function : functions) {
    // Under a sanitizer's wrapper of swapcontext, a task is known a moment after it has resumed.
    // Until then no real task is claimed.
    const Seen all = seen.through(function);
    const Seen own = all.where([](const SeenSample& sample) { return !sample.unfollowed; });
    EXPECT_LE(all.size() - own.size(), 3U) << all.text();
    ASSERT_GE(own.in(SampleState::kRunning).sightings(), 20U) << function << seen.text();
    EXPECT_EQ(own.task_count(), 1U) << own.text();
    const Seen others = seen.through("take_turns").where([&](const SeenSample& sample) {
      return sample.task == own.begin()->task && !sample.through(function);
    });
    EXPECT_EQ(others.size(), 0U) << function << others.text();
  }
  EXPECT_EQ(seen.dropped(DropReason::kUnknownStack), 0U);
}

class SharedStack : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Copying, SharedStack,
                         testing::Values("ucontext", "records", "hooks", "hooks-and-copies"),
                         [](auto& mechanism) {
                           std::string name = mechanism.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST_P(SharedStack, EachTaskKeepsItsOwnFramesWhileParkedToo) {
  const auto [result, seen] = record({"--all-tasks"}, {built("shared-stack"), GetParam()});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "117 turns\n");
  const Words functions = {"in_red", "in_green", "in_blue"};
  expect_one_task_in_each(seen, functions);
  for (const std::string& function : functions) {
    // It waits for two turns after each of its own.
    const Seen own = seen.through(function);
    EXPECT_GT(own.in(SampleState::kParked).ticks(), own.in(SampleState::kRunning).ticks() / 2)
        << function << seen.text();
    if (GetParam().starts_with("hooks")) {
      EXPECT_EQ(own.named(function.substr(3)).size(), own.size()) << own.text();
    }
  }
}

TEST(SharedStackByValue, IsNoticedAndThenNoTaskIsClaimed) {
  const auto [result, seen] = record({"--all-tasks"}, {built("shared-stack"), "pushing"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "117 turns\n");
  EXPECT_THAT(result.err, testing::HasSubstr("its tasks share a stack"));
  // It is noticed at the end of the fourth turn of 120.
  const Seen running = seen.through("take_turns").in(SampleState::kRunning);
  const Seen claimed = running.where([](const SeenSample& sample) { return !sample.unfollowed; });
  EXPECT_GE(running.sightings(), 60U) << seen.text();
  EXPECT_LT(claimed.size(), running.size() / 4) << claimed.text();
}

TEST(CopiedFrames, RunningTimeIsByTaskAndTheParkedOnesAreSaidToBeMissing) {
  const auto [result, seen] = record({"--all-tasks"}, {built("copied-frames")});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "100 turns\n");
  expect_one_task_in_each(seen, {"in_red", "in_green"});
  EXPECT_EQ(seen.in(SampleState::kParked).through("take_turns").size(), 0U);
  EXPECT_THAT(result.err, testing::HasSubstr("parked tasks are not in the recording"));
}

}  // namespace
}  // namespace fiberscope::test
