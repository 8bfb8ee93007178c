// Long runs: the ring, its snapshots, pauses and rolling files.
#include <fiberscope/markers.hpp>
#include <filesystem>
#include <numeric>

#include "live.hpp"

namespace fiberscope::test {
namespace {

constexpr std::uint64_t kSmallRing = 64 << 10;

// In the order of their names, which is that of their times.
Words files_named(const TempDir& folder, const std::string& part) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (entry.path().filename().string().find(part) != std::string::npos)
      paths.insert(entry.path());
  }
  return {paths.begin(), paths.end()};
}

// Marks each number at a stack that no other number has.
void mark_at_its_own_stack(std::int64_t number, int bits = 20) {
  if (bits == 0) return mark("step", {{"n", number}}, FIBERSCOPE_WITH_STACK);
  ((number >> bits) % 2 == 0 ? in_alpha
                             : in_beta)([&] { mark_at_its_own_stack(number, bits - 1); });
}

std::int64_t number_of(const Marker& marker) {
  return std::get<std::int64_t>(marker.fields.at(0).value);
}

TEST(Ring, EvictsTheOldestWithTheirStacksAndKeepsWhatIsStillTrue) {
  constexpr std::int64_t kSteps = 12'000;
  Fiber sleeper({.name = "sleeper"}, [] {
    const Label tenant("tenant", "acme");
    fiberscope_task_wait("mail", nullptr);
    in_gamma(Fiber::park);
  });
  sleeper.resume();
  const TempDir folder;
  Session session({.all_tasks = true, .path = folder / "ring", .ring_bytes = kSmallRing});
  counter("limit", 42);
  std::uint64_t largest_ring = 0;
  std::uintmax_t largest_file = 0;
  for (std::int64_t step = 0; step < kSteps; ++step) {
    mark_at_its_own_stack(step);
    if (step % 50 != 0) continue;
    largest_ring = std::max(largest_ring, profile_of(session.fetch()).file_bytes);
    largest_file = std::max(largest_file, std::filesystem::file_size(folder / "ring"));
  }
  const Seen seen(profile_of(session.stop()));
  const Profile& profile = seen.profile();
  EXPECT_LE(largest_ring, kSmallRing + kSmallRing / 8);
  EXPECT_LE(largest_file, kSmallRing * 5 / 2);
  EXPECT_EQ(read_profile_file(folder / "ring").markers.size(), profile.markers.size());

  ASSERT_GT(profile.markers.size(), 200U);
  std::int64_t expected = kSteps - static_cast<std::int64_t>(profile.markers.size());
  EXPECT_GT(expected, kSteps / 2);
  for (const Marker& marker : profile.markers) {
    ASSERT_EQ(number_of(marker), expected++);
    const auto betas = std::ranges::count_if(seen.functions(marker.stack), [](auto& function) {
      return function.starts_with("workload::in_beta");
    });
    ASSERT_EQ(betas, std::popcount(static_cast<std::uint64_t>(number_of(marker)) >> 1));
  }

  const Seen parked = seen.named("sleeper").through("in_gamma");
  ASSERT_EQ(parked.size(), 1U) << seen.text();
  EXPECT_NEAR(parked.ticks(), static_cast<double>(profile.status.rounds), 1);
  EXPECT_EQ(profile.waits.at(parked.begin()->wait).reason, "mail");
  EXPECT_EQ(profile.label_set(parked.begin()->label_set).labels.at(0).second, "acme");
  EXPECT_EQ(profile.counters.at("limit").back().value, 42);
  EXPECT_GT(profile.skipped_ns, 0U);
  EXPECT_EQ(profile.unreadable_bytes, 0U);
}

TEST(Ring, ShowsNothingOlderThanItsAge) {
  const WorkerThread worker("busy", spin_until_set);
  Session session({.ring_seconds = 0.3});
  mark("old");
  await(session, [](const Profile& profile) { return profile.skipped_ns > 400'000'000; });
  mark("new");
  const Seen seen(profile_of(session.stop()));
  EXPECT_LE(seen.profile().duration_ns(), 300'000'000U);
  ASSERT_EQ(seen.profile().markers.size(), 1U);
  EXPECT_EQ(seen.profile().markers[0].name, "new");
  EXPECT_LE(seen.ticks() + seen.drops().ticks(), 302);
  EXPECT_GT(seen.size(), 0U);
}

TEST(Ring, IsSavedOnAStallButNotTwiceWithinTheGap) {
  fiberscope_worker_start("main");
  for (const double gap : {1000.0, 0.001}) {
    const TempDir folder;
    Session session({.path = folder / "ring",
                     .stall_seconds = 0.03,
                     .snapshot_gap_seconds = gap,
                     .keep_files = 2});
    // A worker's own stack holds up no task.
    await_rounds(session, 60);
    EXPECT_EQ(files_named(folder, ".stall.").size(), 0U);
    for (int stall = 0; stall < 4; ++stall) {
      Fiber({.name = "hog"}, [&] {
        in_alpha([] { burn_cpu(20ms); });
        await_rounds(session, 60);
      }).resume();
    }
    session.stop();
    const Words saved = files_named(folder, ".stall.");
    ASSERT_LE(saved.size(), gap > 1 ? 1U : 2U);
    ASSERT_GE(saved.size(), 1U);
    const Seen seen = Seen::in_file(saved.back());
    EXPECT_TRUE(seen.profile().finished());
    EXPECT_GT(seen.named("hog").through("in_alpha").size(), 0U) << seen.text();
    EXPECT_EQ(seen.named("hog").task_count() > 2, gap < 1);
  }
}

TEST(Pause, LeavesItsTimeOutForRunningAndParkedTasksAlike) {
  Fiber sleeper({.name = "sleeper"}, Fiber::park);
  sleeper.resume();
  Session session({.all_tasks = true});
  in_alpha([] { burn_cpu(40ms); });
  session.pause();
  in_beta([] { burn_cpu(100ms); });
  session.resume();
  in_gamma([] { burn_cpu(40ms); });
  const Seen seen = finish(session);
  EXPECT_GT(seen.through("in_alpha").size(), 0U) << seen.text();
  EXPECT_EQ(seen.through("in_beta").size(), 0U);
  EXPECT_GT(seen.through("in_gamma").size(), 0U);

  const Status& status = seen.profile().status;
  ASSERT_EQ(seen.profile().pauses.size(), 1U);
  EXPECT_GE(seen.profile().pauses[0].second - seen.profile().pauses[0].first, 100'000'000U);
  EXPECT_GE(status.rounds_paused, 99U);
  EXPECT_GE(seen.named("sleeper").ticks(), status.rounds_taken);
  EXPECT_LE(seen.named("sleeper").ticks(), status.rounds - status.rounds_paused);
}

TEST(RollingFiles, EachStandsAloneNothingFallsBetweenAndOldOnesGo) {
  Fiber sleeper({.name = "sleeper"}, [] { in_gamma(Fiber::park); });
  sleeper.resume();
  const TempDir folder;
  write_file(folder / "run.part.another", "kept");
  Session session(
      {.all_tasks = true, .path = folder / "run", .roll_seconds = 0.1, .keep_files = 3});
  std::int64_t steps = 0;
  for (std::set<std::string> ever; ever.size() < 5; std::this_thread::sleep_for(1ms)) {
    mark_at_its_own_stack(steps++);
    for (const std::string& path : files_named(folder, ".part.2")) ever.insert(path);
  }
  session.stop();
  const Words parts = files_named(folder, ".part.2");
  EXPECT_EQ(parts.size(), 3U);
  EXPECT_EQ(read_file(folder / "run.part.another"), "kept");

  std::vector<std::int64_t> numbers;
  for (const std::string& path : parts + Words{folder / "run"}) {
    const Seen seen = Seen::in_file(path);
    EXPECT_TRUE(seen.profile().finished());
    EXPECT_NEAR(seen.named("sleeper").through("in_gamma").ticks(),
                static_cast<double>(seen.profile().status.rounds), 1);
    for (const Marker& marker : seen.profile().markers) numbers.push_back(number_of(marker));
  }
  ASSERT_GT(numbers.size(), 3U);
  std::vector<std::int64_t> expected(numbers.size());
  std::iota(expected.begin(), expected.end(), steps - static_cast<std::int64_t>(numbers.size()));
  EXPECT_EQ(numbers, expected);
}

TEST(Keeping, RefusesWhatCannotWork) {
  const std::vector<std::pair<Options, std::string>> cases = {
      {{.ring_bytes = 100}, "64 KiB"},
      {{.ring_seconds = -1}, "age"},
      {{.roll_seconds = 1}, "need a path"},
      {{.path = "/nowhere/run"}, "cannot write /nowhere/run"},
      {{.path = "run", .ring_bytes = kSmallRing, .roll_seconds = 1}, "cannot be combined"},
      {{.alloc = true}, "link fiberscope::alloc"}};
  for (const auto& refused : cases) {
    EXPECT_THAT([&] { Session(refused.first).stop(); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(refused.second)));
  }
}

}  // namespace
}  // namespace fiberscope::test
