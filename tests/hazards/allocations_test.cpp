// Allocation sampling and markers in programs whose right answer is known.
#include <cmath>
#include <sstream>

#include "hazards.hpp"

namespace fiberscope::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

const Words kEveryBlock = {"--alloc-interval", "1"};

// Its cases run on glibc's allocator and on jemalloc.
class Allocations : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam() && sanitized()) GTEST_SKIP() << "the sanitizer replaces malloc";
  }
  static Words allocator() { return GetParam() ? Words{"LD_PRELOAD=libjemalloc.so.2"} : Words{}; }
  static Seen recorded(const Words& flags, const Words& program) {
    const Recorded run = record(flags, program, allocator());
    EXPECT_EQ(run.result.status, 0) << run.result;
    const auto is_jemalloc = [](auto& entry) {
      return entry.second.path.ends_with("jemalloc.so.2");
    };
    EXPECT_EQ(std::ranges::any_of(run.seen.profile().modules, is_jemalloc), GetParam());
    return run.seen;
  }
};

TEST_P(Allocations, EveryWayToAllocateIsCountedOnceAndFreed) {
  const Seen seen = recorded(kEveryBlock, host("every_allocator"));
  std::uint64_t last = 70'000;
  for (const Allocation& made : seen.profile().allocations) {
    if (seen.profile().task_name(made.task) != "allocator") continue;
    // The C++ library rounds the size of an aligned new up.
    EXPECT_TRUE(made.size == ++last || (last > 70'011 && made.size == 70'016)) << made.size;
    EXPECT_EQ(made.weight_bytes, made.size);
    EXPECT_TRUE(made.free) << made.size;
    EXPECT_TRUE(seen.through(made.stack, "every_allocator"));
    EXPECT_EQ(made.end, StackEnd::kRoot);
  }
  EXPECT_EQ(last, 70'013U);
}

TEST_P(Allocations, TinyAndHugeBlocksAtOneSiteGetTheirBytesAndCounts) {
  constexpr double kInterval = 4096;
  const Seen seen = recorded({"--alloc-interval", "4K"}, host("mixed_sizes"));
  std::map<std::uint64_t, double> blocks;
  for (const Allocation& made : seen.profile().allocations) {
    if (seen.through(made.stack, "in_alpha"))
      blocks[made.size] += static_cast<double>(made.weight_bytes) / static_cast<double>(made.size);
  }
  EXPECT_EQ(seen.profile().status.lost_allocations, 0U);
  // Five standard deviations are 4%.
  const double tolerance = 4e6 * 5 / std::sqrt(4e6 * 16 / kInterval);
  EXPECT_THAT(blocks,
              ElementsAre(Pair(16, testing::DoubleNear(4e6, tolerance)), Pair(1 << 20, 100)));
}

TEST_P(Allocations, FreesAreMatchedAcrossTasksAndThreads) {
  const Seen seen = recorded(kEveryBlock, host("handed_over"));
  const Profile& profile = seen.profile();
  std::size_t count = 0;
  for (const Allocation& made : profile.allocations) {
    if (!seen.through(made.stack, "in_alpha")) continue;
    EXPECT_EQ(profile.task_name(made.task), "maker");
    EXPECT_THAT(profile.label_set(made.label_set).labels, ElementsAre(Pair("tenant", "acme")));
    ASSERT_EQ(made.free.has_value(), count++ % 2 == 0);
    if (!made.free) continue;
    EXPECT_EQ(profile.task_name(made.free->task), "freer");
    EXPECT_NE(made.free->worker, made.worker);
  }
  EXPECT_EQ(count, 200U);
}

TEST_P(Allocations, AreSwitchedAtRunTimeAndNoneIsTheProfilersOrAMarkers) {
  if (sanitized()) GTEST_SKIP() << "that build's library uses the program's heap";
  const TempDir folder;
  const Result result = fiberscope(
      Words{"run", "--alloc", "--"} + host("alloc_on_and_off", folder / "out"), allocator());
  ASSERT_EQ(result.status, 0) << result;
  std::vector<std::pair<std::uint64_t, bool>> sizes_and_freed;
  for (const Allocation& made : read_profile_file(folder / "out").allocations)
    sizes_and_freed.emplace_back(made.size, made.free.has_value());
  EXPECT_THAT(sizes_and_freed, ElementsAre(Pair(1000, true), Pair(3000, false)));
}

TEST_P(Allocations, TakeLittleOfAFibersStack) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer's frames are larger";
  const Recorded run = record(kEveryBlock, host("stack_taken"), allocator());
  long plain = 0;
  long allocating = 0;
  long marking = 0;
  std::istringstream(run.result.out) >> plain >> allocating >> marking;
  EXPECT_THAT((std::array{allocating - plain, marking - plain}),
              testing::Each(testing::AllOf(testing::Gt(100), testing::Le(1024))));
  ASSERT_EQ(run.seen.profile().markers.size(), 1U);
  EXPECT_GT(run.seen.functions(run.seen.profile().markers[0].stack).size(), 40U);
}

TEST_P(Allocations, GoWithSamplingTheLoaderForksAndDestructorsOfThreads) {
  for (const Words& mode : {Words{}, Words{"--all-tasks"}}) {
    const Seen seen = recorded(mode + kFast + Words{"--alloc-interval", "2K"},
                               host("allocations_beside_the_loader"));
    EXPECT_GT(seen.ending(StackEnd::kRoot).sightings(), 30U) << seen.text();
    std::map<std::string, std::size_t> sites;
    for (const Allocation& made : seen.profile().allocations) {
      for (const char* site : {"dlopen", "in_alpha", "__call_tls_dtors", "_GLOBAL__sub_I"})
        sites[site] += seen.through(made.stack, site) ? 1 : 0;
    }
    EXPECT_THAT(sites, testing::Each(Pair(testing::_, testing::Gt(0U))));
  }
}

// In these the search for Boost's functions fails, and the loader allocates for that.
TEST_P(Allocations, LeaveOrdinaryProgramsAlone) {
  if (sanitized()) GTEST_SKIP() << "that build would bring them a second allocator";
  const Words program = {"bash", "-c", "ls / | sort -r | perl -pe 's/^/: /'; jq -n '[range(9)]'"};
  const Words scrambling = {"GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=85"};
  const Recorded run = record(kEveryBlock, program, allocator() + scrambling);
  EXPECT_EQ(run.result.status, 0) << run.result;
  EXPECT_EQ(run.result.out, test::run(program).out);
}

INSTANTIATE_TEST_SUITE_P(Hazards, Allocations, testing::Bool(),
                         [](auto& jemalloc) { return jemalloc.param ? "Jemalloc" : "Glibc"; });

TEST(MarkersWithStacks, LeaveAHandlerOnTheAlternateStackWhole) {
  const auto [result, seen] = record(kFast, host("marks_in_a_handler"));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(seen.profile().markers.size() + seen.profile().status.lost_markers,
            std::stoul(result.out));
  EXPECT_TRUE(seen.through(seen.profile().markers.at(0).stack, "marks_in_a_handler"));
  EXPECT_GT(seen.through("in_alpha").sightings(), 30U) << seen.text();
}

TEST(OpenMarkers, StayWholeAndOnTheRightWorkersUnderLinkTimeOptimisation) {
  const TempDir folder;
  ASSERT_EQ(run({built("migrating-marker"), folder / "out"}).status, 0);
  const Seen seen = Seen::in_file(folder / "out");
  EXPECT_EQ(seen.profile().markers.size(), 2000U);
  for (const Marker& marker : seen.profile().markers) {
    const auto said = [&](std::size_t field) {
      return static_cast<WorkerId>(std::get<std::int64_t>(marker.fields.at(field).value));
    };
    ASSERT_EQ(marker.worker, said(0));
    ASSERT_EQ(marker.end_worker, said(1));
    ASSERT_EQ(seen.profile().task_name(marker.task), "migrant");
    ASSERT_THAT(seen.profile().label_set(marker.label_set).zones, ElementsAre("moving"));
  }
  EXPECT_GT(seen.named("migrant").sightings(), 30U) << seen.text();
}

}  // namespace
}  // namespace fiberscope::test
