// Boost.Context under the C++ names that it has from 1.87 on, beside an older one.
#include "support/checks.hpp"

namespace fiberscope::test {
namespace {

void expect_every_fiber(const std::string& program) {
  const auto [result, seen] = record({"--all-tasks"}, {built(program)});
  ASSERT_EQ(result.status, 0) << result;
  expect_roots(seen);
  expect_tasks_keep_their_stacks(seen);
  for (const SampleState state : {SampleState::kRunning, SampleState::kParked}) {
    EXPECT_EQ(seen.in(state).through("in_alpha").task_count(), 7U) << seen.text();
    EXPECT_EQ(seen.in(state).through("in_beta").task_count(), 4U) << seen.text();
  }
}

TEST(NewBoost, Shared) { expect_every_fiber("two-spellings-hidden"); }

TEST(NewBoost, SharedAndCallingTheCNamesThroughTheLoader) {
  expect_every_fiber("two-spellings-layered");
}

TEST(NewBoost, StaticWithTheWrappersLinked) { expect_every_fiber("two-spellings-static"); }

}  // namespace
}  // namespace fiberscope::test
