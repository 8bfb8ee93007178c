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
  const bool ring = GetParam() == "ring";
  const std::string runtime = ring ? "hooks" : GetParam();
  Process process(Words{built("fiberscope"), "record", "-o", folder / "out", "--all-tasks",
                        "--rate", "100000", "--alloc"} +
                  (ring ? Words{"--ring", "4M", "--trace"} : Words{"--max-size", "2G"}) +
                  host("everything", runtime + " " + seconds + " " + setting("SOAK_SEED", "1")));
  const Result result = process.wait(std::chrono::seconds(2 * std::stoi(seconds) + 120));
  ASSERT_EQ(result.status, 0) << result;

  const Seen seen = Seen::in_file(folder / "out");
  EXPECT_GT(seen.through("in_alpha").sightings(), 100U) << seen.text();
  EXPECT_EQ(seen.dropped(DropReason::kBufferFull), 0U);
  expect_strands_keep_their_stacks(seen);
  // One of the threads spends its time in modules that are gone before the listener knows them.
  expect_roots(
      seen.where([&](auto& sample) { return !seen.profile().task(sample.task).is_thread; }));
  for (const Marker& marker : seen.profile().markers) {
    const std::string under = seen.profile().label_set(marker.label_set).labels.at(0).second;
    ASSERT_TRUE(seen.through(marker.stack, under));
    ASSERT_NE(marker.worker, marker.end_worker);
  }
  long halfway_kib = 0;
  long end_kib = 0;
  std::istringstream(result.out) >> halfway_kib >> end_kib;
  std::printf("%zu samples; resident memory %ld KiB at half time, %ld KiB at the end\n",
              seen.size(), halfway_kib, end_kib);
  // The table of stacks may double once more before it reaches its limit of 12 MiB.
  EXPECT_TRUE(sanitized() || end_kib - halfway_kib < 8192);
}

INSTANTIATE_TEST_SUITE_P(Hazards, Soak, testing::ValuesIn(kRuntimes + Words{"ring"}),
                         [](auto& runtime) { return runtime.param; });

}  // namespace
}  // namespace fiberscope::test
