// Finished tasks are gone, and waiting ones stay, in schedulers that announce nothing.
#include <gmock/gmock.h>

#include <filesystem>

#include "support/checks.hpp"

namespace fiberscope::test {
namespace {

constexpr std::size_t kEach = 4;  // As in launchers.c.

std::size_t count_parked_at_end(const Seen& seen) {
  return seen.in(SampleState::kParked)
      .where([&](const SeenSample& sample) {
        return sample.unclosed && !seen.profile().task(sample.task).is_thread;
      })
      .task_count();
}

class Exits : public testing::TestWithParam<const char*> {
 protected:
  static void expect_parked(std::size_t count, const Words& launchers) {
    for (const std::string& launcher : launchers) {
      const auto [result, seen] = record({"--all-tasks"}, {built(GetParam()), launcher});
      ASSERT_EQ(result.status, 0) << result;
      EXPECT_EQ(count_parked_at_end(seen), count) << launcher << '\n' << seen.text();
      EXPECT_THAT(result.err, testing::Not(testing::HasSubstr("may have finished"))) << launcher;
    }
  }
};

TEST_P(Exits, OfUcontexts) {
  expect_parked(kEach,
                {"ends_with_swap", "ends_with_yield", "aborts_after_swap", "yields_for_ever"});
}

TEST_P(Exits, OfFcontexts) { expect_parked(kEach, {"fcontext_returns", "fcontext_inlined"}); }

TEST_P(Exits, InPools) { expect_parked(kEach, {"pooled", "fcontext_pooled"}); }

TEST_P(Exits, AreNotSeenInEntryFunctionsThatWait) {
  expect_parked(2 * kEach, {"goes_on_after_virtual_call", "only_parks", "parks_in_tail_call",
                            "exits_when_woken", "exits_at_once_when_woken"});
}

TEST_P(Exits, AreInDoubtInALoopThatDoesSomething) {
  const auto [result, seen] =
      record({"--all-tasks"}, {built(GetParam()), "counts_after_virtual_call"});
  EXPECT_EQ(count_parked_at_end(seen), 2 * kEach) << seen.text();
  EXPECT_THAT(result.err, testing::HasSubstr("may have finished"));
}

INSTANTIATE_TEST_SUITE_P(Built, Exits,
                         testing::Values("launchers", "launchers-debug", "launchers-stripped"));

TEST(ExitVerdicts, OutliveTheProgramsFile) {
  const TempDir folder;
  std::filesystem::copy(built("launchers"), folder / "program");
  const Result recorded =
      fiberscope({"record", "--all-tasks", "-o", folder / "x", "--", folder / "program", "pooled"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  std::filesystem::remove(folder / "program");
  // The thread is listed too, unless its last sample was dropped.
  EXPECT_THAT(fiberscope({"tasks", folder / "x"}).out, testing::ContainsRegex("\n[45] tasks in"));
}

}  // namespace
}  // namespace fiberscope::test
