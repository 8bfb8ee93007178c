// Plugins that are opened with RTLD_DEEPBIND.
#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

void expect_all_to_be_seen(const Words& flags, const std::string& plugin) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer's dlopen refuses RTLD_DEEPBIND";
  const Words program = Words{built("plugin-host"), "deep"} + flags + Words{built_library(plugin)};
  const auto [result, seen] =
      record({"--alloc", "--alloc-interval", "1K", "--rate", "10000"}, program);
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "0 waits cut short\nits constants are r--\n");
  for (const char* function : {"in_alpha", "in_beta"}) {
    EXPECT_GT(seen.through(function).sightings(), 30U) << function << seen.text();
    EXPECT_EQ(seen.through(function).task_count(), 1U);
  }
  EXPECT_EQ(seen.profile().status.fibers, 2U);
  EXPECT_GT(seen.through("in_gamma").on(1).sightings(), 30U) << seen.text();
  int made = 0;
  int live = 0;
  for (const auto& block : seen.profile().allocations) {
    if (!seen.through(block.stack, "strdup") || block.size != 1 << 20) continue;
    ++made;
    if (!block.free) ++live;
  }
  EXPECT_EQ(made, 96);
  EXPECT_EQ(live, 32);
}

TEST(DeepBinding, LazyCalls) { expect_all_to_be_seen({}, "libdeep-lazy.so"); }

TEST(DeepBinding, CallsThatAreBoundAtOnce) { expect_all_to_be_seen({"now"}, "libdeep-lazy.so"); }

TEST(DeepBinding, CallsWithNoPlt) { expect_all_to_be_seen({}, "libdeep-no-plt.so"); }

TEST(DeepBinding, APluginKeepsTheFunctionThatItWouldReachAlone) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer's dlopen refuses RTLD_DEEPBIND";
  const std::string plugin = built_library("libusleep-caller.so");
  for (const auto& [flags, reached] :
       {std::pair(Words{"deep"}, "its own\n"), std::pair(Words{"deep", "now"}, "its own\n"),
        std::pair(Words{}, "the C library's\n")}) {
    const Words program = Words{built("plugin-host")} + flags + Words{plugin};
    EXPECT_EQ(run(program).out, reached);
    EXPECT_EQ(record({}, program).result.out, reached);
  }
}

}  // namespace
}  // namespace fiberscope::test
