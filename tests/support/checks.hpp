// Expectations that many tests share.
#pragma once

#include <gtest/gtest.h>

#include "support/seen.hpp"

namespace fiberscope::test {

// At least 99% of the stacks reach their root.
void expect_roots(const Seen& seen);
// No task has been seen in two of in_alpha, in_beta and in_gamma, nor any worker's own stack in
// one.
void expect_tasks_keep_their_stacks(const Seen& seen);
// More than `least` samples are in the function, all on a stack that was entered unseen, and none
// under a worker's own task.
void expect_kept_as_unfollowed(const Seen& seen, std::string_view function, std::size_t least);

// Its cases run in worker mode and in all-tasks mode.
class BothModes : public testing::TestWithParam<bool> {
 protected:
  static bool all_tasks() { return GetParam(); }
  static Words mode() { return all_tasks() ? Words{"--all-tasks"} : Words{}; }
  // The program must succeed, and leave some good samples: to drop them all would survive anything.
  static Recorded record_well(const Words& flags, const Words& program, std::size_t least = 30);
};

#define FIBERSCOPE_IN_BOTH_MODES(suite)                    \
  INSTANTIATE_TEST_SUITE_P(Record, suite, testing::Bool(), \
                           [](auto& mode) { return mode.param ? "AllTasks" : "Workers"; })

}  // namespace fiberscope::test
