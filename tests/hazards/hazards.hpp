// Runs the scenarios of tests/hazards/host. docs/safety.md lists what they stand for.
#pragma once

#include <gmock/gmock.h>

#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {

inline const Words kRuntimes = {"hooks", "boost", "ucontext"};
inline const Words kFast = {"--rate", "20000"};

inline Words host(const std::string& scenario, const std::string& argument = "") {
  return {built("hazard-host"), scenario, argument};
}

// Every sample under in_alpha or in_beta has the pointer of a strand that runs there.
void expect_strands_keep_their_stacks(const Seen& seen);

}  // namespace fiberscope::test
