// The worker round: tags, order, masks, sleep and shares.
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "live.hpp"

namespace fiberscope::test {
namespace {

// It blocks the signal, so any that is sent to it stays pending and can be found.
class Bystander {
 public:
  explicit Bystander(const char* name) : thread_(name, [this](auto& stop) { watch(stop); }) {
    blocking_.wait(false);
  }
  [[nodiscard]] std::uint32_t id() const { return thread_.id(); }
  [[nodiscard]] bool signalled() const { return signalled_; }

 private:
  void watch(const std::atomic<bool>& stop) {
    sigset_t set;
    sigfillset(&set);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    blocking_ = true;
    blocking_.notify_one();
    while (!stop) {
      sigpending(&set);
      if (sigismember(&set, SIGURG) == 1) signalled_ = true;
    }
  }

  std::atomic<bool> blocking_ = false;
  std::atomic<bool> signalled_ = false;
  WorkerThread thread_;
};

class Capture : public testing::TestWithParam<bool> {};

TEST_P(Capture, TagsASampleWithWorkerThreadTaskAndClock) {
  std::atomic<const Fiber*> running = nullptr;
  const WorkerThread worker("busy", [&](auto& stop) {
    Fiber fiber({.name = "job"}, [&] {
      in_alpha([&] {
        running = &fiber;
        spin_until_set(stop);
      });
    });
    fiber.resume();
  });
  while (running == nullptr) std::this_thread::yield();
  const std::uint64_t before = __builtin_ia32_rdtsc();
  TimedSession session({.threads = {worker.id()}, .capture_inline = GetParam()});
  await_samples(session, worker, 50);
  const Seen seen = finish(session, {worker.id()});
  const std::uint64_t after = __builtin_ia32_rdtsc();

  EXPECT_EQ(seen.through("in_alpha").ending(StackEnd::kRoot).size(), seen.size()) << seen.text();
  EXPECT_THAT(seen.begin()->functions->back(), testing::HasSubstr("fiber_main"));
  std::uint64_t last = seen.profile().run.clock == "cycles" ? before : 0;
  session.fetch().for_each([&](const fiberscope_sample& sample) {
    EXPECT_EQ(sample.worker, worker.id());
    EXPECT_EQ(sample.tid, worker.tid());
    EXPECT_EQ(sample.task_pointer, running.load());
    EXPECT_STREQ(sample.task_name, "job");
    EXPECT_STREQ(sample.state, "running");
    EXPECT_GT(sample.cycles, std::exchange(last, sample.cycles));
  });
  EXPECT_TRUE(last < after || seen.profile().run.clock != "cycles");
}

TEST_P(Capture, SharesFollowAKnownSplitAndTagsNeverCross) {
  std::chrono::nanoseconds in_first{};
  std::chrono::nanoseconds in_second{};
  const auto job = [](auto frame, auto slice, auto& total) {
    return [frame, slice, &total] {
      frame([&] {
        for (;; Fiber::park()) total += spin_about(slice);
      });
    };
  };
  Fiber first({.name = "first"}, job(in_alpha, 90us, in_first));
  Fiber second({.name = "second"}, job(in_beta, 30us, in_second));
  fiberscope_worker_start(nullptr);
  Session session({.rate_hz = 5000, .capture_inline = GetParam()});
  // One long wait for a core is one heavy sample, and many more are needed to outweigh it.
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  do {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    repeat_for_cpu(500ms, [&] {
      first.resume();
      second.resume();
    });
  } while (Seen(profile_of(session.fetch())).through("spin_for").effective_size() < 50);
  const Seen seen = finish(session).through("spin_for");

  EXPECT_EQ(seen.named("first").through("in_alpha").size() +
                seen.named("second").through("in_beta").size(),
            seen.size())
      << seen.text();
  ASSERT_GT(seen.effective_size(), 20);
  const double truth = 1.0 * in_first / (in_first + in_second);
  EXPECT_NEAR(seen.named("first").ticks() / seen.ticks(), truth,
              share_tolerance(truth, seen.effective_size()));
}

TEST_P(Capture, TicksThatTheListenerMissesAreAllAccountedFor) {
  std::deque<WorkerThread> workers;
  // A round over them all takes many periods.
  for (int i = 0; i < 200; ++i) workers.emplace_back("sleeper", sleep_until_set);
  const WorkerThread busy("busy", spin_until_set);
  TimedSession session({.rate_hz = 100'000, .capture_inline = GetParam()});
  std::this_thread::sleep_for(300ms);
  await_samples(session, busy, 10);
  const Seen seen = finish(session, {busy.id(), workers.front().id()});
  const Seen sampled = seen.on(busy.id());
  EXPECT_GT(sampled.ticks() + seen.drops().on(busy.id()).ticks(),
            2 * static_cast<double>(sampled.size()));
}

INSTANTIATE_TEST_SUITE_P(Workers, Capture, testing::Bool(),
                         [](auto& mode) { return mode.param ? "Inline" : "Suspend"; });

// How many rounds visited the workers in each order.
std::map<std::vector<WorkerId>, int> orders_of_rounds(bool shuffle) {
  std::deque<WorkerThread> workers;
  for (int i = 0; i < 3; ++i) workers.emplace_back("busy", spin_until_set);
  Session session({.threads = "busy", .shuffle = shuffle});
  await_samples(session, workers.front(), 150);
  std::map<Round, std::vector<WorkerId>> rounds;
  for (const Sample& sample : finish(session)) rounds[sample.round].push_back(*sample.worker);
  std::map<std::vector<WorkerId>, int> orders;
  for (const auto& [round, order] : rounds) ++orders[order];
  return orders;
}

TEST(Workers, AreVisitedFromTheHighestIdDownUnlessShuffled) {
  const auto descends = [](const auto& entry) {
    return std::ranges::is_sorted(entry.first, std::greater{});
  };
  int rounds = 0;
  int astray = 0;
  for (const auto& entry : orders_of_rounds(false)) {
    if (entry.first.size() > 1) rounds += entry.second;
    if (!descends(entry)) astray += entry.second;
  }
  // A round that a worker's stack came late for is stamped later. Shuffling leads half astray.
  EXPECT_LT(4 * astray, rounds);
  EXPECT_FALSE(std::ranges::all_of(orders_of_rounds(true), descends));
}

TEST(Workers, OutsideTheMaskAreNeverSignalledAndTheMaskCanChange) {
  const Bystander outside("outside");
  const WorkerThread first("first", spin_until_set);
  const WorkerThread second("second", spin_until_set);
  Session session({.threads = {first.id()}});
  await_samples(session, first, 30);
  EXPECT_EQ(samples_of(profile_of(session.fetch()), second.id()), 0U);

  session.set_threads("sec*");
  const std::size_t first_samples = samples_of(profile_of(session.fetch()), first.id());
  await_samples(session, second, 30);
  EXPECT_EQ(samples_of(profile_of(session.fetch()), first.id()), first_samples);
  EXPECT_FALSE(outside.signalled());

  session.set_threads({outside.id()});
  await(session, [&](const Profile&) { return outside.signalled(); });
}

TEST(Workers, BeyondTheSixtyFourthCanBeChosenByAHexadecimalMask) {
  std::deque<WorkerThread> workers;
  while (workers.size() < 70 || workers.back().id() % 4 != 1) {
    workers.emplace_back("sleeper", sleep_until_set);
  }
  Session session({.threads = "0x3" + std::string(workers.back().id() / 4, '0')});
  await_rounds(session, 20);
  std::set<std::uint32_t> sampled;
  for (const Sample& sample : finish(session)) {
    sampled.insert(static_cast<std::uint32_t>(*sample.worker));
  }
  EXPECT_THAT(sampled, testing::ElementsAre(workers.back().id() - 1, workers.back().id()));
}

TEST(Workers, AsleepAreCountedInFullAndNeverWoken) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  std::atomic<int> wakeups = 0;
  const WorkerThread worker("sleeper", [&](auto&) {
    in_alpha([&] {
      pollfd end{ends[0], POLLIN, 0};
      poll(&end, 1, -1);
      ++wakeups;
    });
  });
  const std::string status = "/proc/self/task/" + std::to_string(worker.tid()) + "/syscall";
  while (!read_file(status).starts_with(std::to_string(SYS_poll) + " ")) std::this_thread::yield();
  TimedSession session({.threads = "sleeper"});
  await_rounds(session, 100);
  const Seen seen = finish(session, {worker.id()});
  EXPECT_EQ(wakeups, 0);
  close(ends[1]);

  ASSERT_EQ(seen.in(SampleState::kSleeping).through("poll").size(), 1U) << seen.text();
  EXPECT_EQ(seen.begin()->round + seen.begin()->ticks, seen.profile().status.rounds);
}

TEST(Workers, KeepTheirSamplesBesideOneThatIsStuck) {
  const WorkerThread healthy("healthy", spin_until_set);
  const Bystander stuck("stuck");
  TimedSession session;
  await_samples(session, healthy, 200);
  const Seen seen = finish(session, {healthy.id(), stuck.id()});
  EXPECT_EQ(seen.on(stuck.id()).size(), 0U);
  EXPECT_GT(seen.dropped(DropReason::kSignalBlocked), 0U);
  // Only the stop may cut a sample short.
  EXPECT_LE(seen.drops()
                .on(healthy.id())
                .where([](auto& sample) { return sample.drop != DropReason::kMissedTick; })
                .size(),
            1U);
}

TEST(Workers, DeepStacksAreCutAndMarked) {
  std::atomic<bool> deep = false;
  const WorkerThread worker("deep", [&](auto& stop) {
    descend(300, [&] {
      deep = true;
      spin_until_set(stop);
    });
  });
  spin_until_set(deep);
  for (const std::uint32_t depth : {0U, 10U, 1000U}) {
    Session session({.threads = "deep", .max_depth = depth});
    await_samples(session, worker, 5);
    session.stop().for_each([&](const fiberscope_sample& sample) {
      EXPECT_STREQ(sample.end, depth == 1000 ? "root" : "depth_limit");
      EXPECT_TRUE(depth == 1000 ? sample.depth > 300 : sample.depth == (depth == 0 ? 256 : depth));
    });
  }
}

}  // namespace
}  // namespace fiberscope::test
