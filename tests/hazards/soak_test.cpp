// All the hazards at once, at the highest rate. scripts/soak runs it for long.
#include "hazards.hpp"

namespace fiberscope::test {
namespace {

std::string setting(const char* variable, const char* otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : otherwise;
}

class Soak : public testing::TestWithParam<std::string> {};

TEST_P(Soak, EndsWithNoHarmNoCrossedTagAndNoGrowth) {
  const std::string seconds = setting("SOAK_SECONDS", "1");
  const TempDir folder;
  Process process(Words{built("fiberscope"), "record", "-o", folder / "out", "--all-tasks",
                        "--rate", "100000", "--max-size", "2G"} +
                  host("everything", GetParam() + " " + seconds + " " + setting("SOAK_SEED", "1")));
  const Result result = process.wait(std::chrono::seconds(2 * std::stoi(seconds) + 120));
  ASSERT_EQ(result.status, 0) << result;

  const Seen seen = Seen::in_file(folder / "out");
  EXPECT_GT(seen.through("in_alpha").size(), 100U) << seen.text();
  EXPECT_EQ(seen.dropped(DropReason::kBufferFull), 0U);
  expect_strands_keep_their_stacks(seen);
  expect_roots(seen);
  long halfway_kib = 0;
  long end_kib = 0;
  std::istringstream(result.out) >> halfway_kib >> end_kib;
  std::printf("%zu samples; resident memory %ld KiB at half time, %ld KiB at the end\n",
              seen.size(), halfway_kib, end_kib);
  // The table of stacks may double once more before it reaches its limit of 12 MiB.
  EXPECT_TRUE(sanitized() || end_kib - halfway_kib < 8192);
}

INSTANTIATE_TEST_SUITE_P(Hazards, Soak, testing::ValuesIn(kRuntimes),
                         [](auto& runtime) { return runtime.param; });

}  // namespace
}  // namespace fiberscope::test
