// The task round: states, weights, sticky tasks and the budget.
#include <cmath>
#include <random>

#include "live.hpp"

namespace fiberscope::test {
namespace {

void park_in_alpha() { in_alpha(Fiber::park); }

void park_for_ever() {
  for (;;) Fiber::park();
}

// Many fibers on small stacks in one block, which is not touched until they run.
class Crowd {
 public:
  explicit Crowd(std::size_t size) : memory_(new std::byte[size * kStack]) {}

  Fiber& add(const char* name, const Body& body) {
    return fibers.emplace_back(
        FiberOptions{.name = name, .stack = {&memory_[fibers.size() * kStack], kStack}}, body);
  }

 private:
  static constexpr std::size_t kStack = 4096;
  std::unique_ptr<std::byte[]> memory_;

 public:
  std::deque<Fiber> fibers;
};

TEST(AllTasks, EachAppearsOnceInItsStateAndWeightsAddUpToTaskSeconds) {
  Crowd crowd(60);
  for (int i = 0; i < 10; ++i) crowd.add("new", park_in_alpha);
  for (int i = 0; i < 20; ++i) {
    Fiber& fiber = crowd.add("ready", park_in_alpha);
    fiber.resume();
    fiberscope_task_ready(fiber.handle());
  }
  for (int i = 0; i < 30; ++i) {
    crowd
        .add("parked",
             [] {
               fiberscope_task_wait("lock", nullptr);
               in_beta(Fiber::park);
             })
        .resume();
  }
  TimedSession session({.all_tasks = true});
  await_rounds(session, 300);
  const Seen seen = finish(session).where([](auto& sample) { return !sample.worker; });

  EXPECT_EQ(seen.size(), 60U) << seen.text();
  EXPECT_EQ(seen.ending(StackEnd::kRoot).task_count(), 60U);
  EXPECT_EQ(seen.named("new").in(SampleState::kNew).through("fiber_main").size(), 10U);
  EXPECT_EQ(seen.named("ready").in(SampleState::kReady).through("in_alpha").size(), 20U);
  const Seen parked = seen.named("parked").in(SampleState::kParked).through("in_beta");
  ASSERT_EQ(parked.size(), 30U);
  EXPECT_EQ(seen.profile().waits.at(parked.begin()->wait).reason, "lock");
  const double lost = seen.drops().where([](auto& sample) { return !sample.worker; }).ticks();
  session.expect_to_last((seen.ticks() + lost) / 60, seen);
}

TEST(AllTasks, FollowsATaskFromParkedToReadyToGone) {
  auto fiber = std::make_unique<Fiber>(FiberOptions{.name = "one"}, park_in_alpha);
  fiber->resume();
  Session session({.all_tasks = true});
  await_rounds(session, 10);
  Stretch while_ready;
  fiberscope_task_ready(fiber->handle());
  while_ready.has_begun(session);
  await_rounds(session, 100);
  while_ready.will_end(session);
  fiber.reset();
  while_ready.has_ended();
  await_rounds(session, 100);
  const Seen seen = finish(session).named("one");

  ASSERT_EQ(seen.size(), 2U) << seen.text();
  const Sample parked = *seen.in(SampleState::kParked).begin();
  const Sample ready = *seen.in(SampleState::kReady).begin();
  while_ready.expect_to_last(seen.in(SampleState::kReady).ticks(), seen);
  EXPECT_LE(parked.round + parked.ticks, ready.round);
}

TEST(AllTasks, SharesOfWaitingFollowAKnownSplit) {
  // The task times its own waits. On a crowded machine they are far longer than the spins below,
  // as the loop's call for its processor time is where the thread tends to lose its core.
  std::chrono::nanoseconds in_first{};
  std::chrono::nanoseconds in_second{};
  Fiber fiber({.name = "waiter"}, [&] {
    for (;;) {
      const auto start = std::chrono::steady_clock::now();
      in_alpha(Fiber::park);
      const auto middle = std::chrono::steady_clock::now();
      in_first += middle - start;
      in_beta(Fiber::park);
      in_second += std::chrono::steady_clock::now() - middle;
    }
  });
  Session session({.all_tasks = true, .rate_hz = 5000});
  repeat_for_cpu(500ms, [&] {
    fiber.resume();
    spin_about(80us);
    fiber.resume();
    spin_about(320us);
  });
  const Seen seen = finish(session).named("waiter").in(SampleState::kParked);
  ASSERT_GT(seen.size(), 200U);
  const double truth = 1.0 * in_first / (in_first + in_second);
  EXPECT_NEAR(seen.through("in_alpha").ticks() / seen.ticks(), truth,
              share_tolerance(truth, seen.effective_size()));
}

TEST(AllTasks, OneOddTaskAmongAHundredThousandIsAlwaysFound) {
  constexpr std::size_t kTasks = 100'000;
  Crowd crowd(kTasks);
  for (std::size_t i = 0; i < kTasks; ++i) crowd.add(nullptr, park_in_alpha).resume();
  // However short the session, and wherever the task lies in the table.
  for (const std::size_t odd : {std::size_t{0}, std::size_t{54'321}, kTasks - 1}) {
    const std::span<std::byte> stack = crowd.fibers[odd].stack();
    std::destroy_at(&crowd.fibers[odd]);
    std::construct_at(&crowd.fibers[odd], FiberOptions{.name = "odd", .stack = stack}, [] {
      in_gamma(Fiber::park);
      park_in_alpha();
    })->resume();
    Session session({.all_tasks = true});
    const Seen seen = finish(session).in(SampleState::kParked);
    EXPECT_EQ(seen.task_count(), kTasks);
    EXPECT_EQ(seen.through("in_gamma").named("odd").size(), 1U);
    crowd.fibers[odd].resume();
  }
}

TEST(AllTasks, TaskSecondsStayUnbiasedWhenFarMoreChangeThanTheBudgetCanWalk) {
  constexpr std::size_t kTasks = 4000;
  Crowd crowd(kTasks);
  // The rare kind comes last, where a walk in order would never get to.
  for (std::size_t i = 0; i < kTasks; ++i) {
    const auto frame = i < kTasks * 3 / 4 ? in_alpha : in_beta;
    crowd.add("churn", [frame] { frame(park_for_ever); }).resume();
  }
  TimedSession session({.all_tasks = true, .task_budget = 0.001});
  repeat_for_cpu(600ms, [&] {
    for (Fiber& fiber : crowd.fibers) fiber.resume();
  });
  const Seen whole = finish(session);
  const Seen seen = whole.named("churn");

  EXPECT_LT(static_cast<double>(seen.size()), seen.ticks() / 10) << "the budget was not short";
  const double size = seen.effective_size();
  EXPECT_NEAR(seen.through("in_beta").ticks() / seen.ticks(), 0.25, share_tolerance(0.25, size));
  const double lost = whole.drops().where([](auto& sample) { return !sample.worker; }).ticks();
  // Five standard deviations of a sum of that many weights.
  session.expect_to_last((seen.ticks() + lost) / kTasks, seen, 5 / std::sqrt(size));
}

// The listener reads a parked stack in place, so one that is unmapped under it would crash the
// test.
TEST(AllTasks, ATaskThatEndsInMidWalkIsDroppedAndItsStackLetGo) {
  const WorkerThread worker("churn", [](auto& stop) {
    for (std::minstd_rand random; !stop;) {
      // A walk of so deep a stack takes several times longer than its task waits to end.
      Fiber fiber({}, [] { descend(15'000, Fiber::park); });
      fiber.resume();
      spin_for(std::chrono::microseconds(random() % 400));
    }
  });
  Session session({.threads = "nobody",
                   .all_tasks = true,
                   .rate_hz = 20'000,
                   .max_depth = 16384,
                   .task_budget = 1});
  await(session, [](const Profile& profile) {
    return profile.counts[DropReason::kTaskFinished].count >= 20;
  });
  const Seen parked = finish(session).in(SampleState::kParked);
  // A walk that was cut short must not be kept.
  EXPECT_EQ(parked.ending(StackEnd::kRoot).size(), parked.size());
}

// Sticky tasks that are parked on a worker, which then does something else.
class Sticky : public testing::Test {
 protected:
  static constexpr std::size_t kPinned = 5;

  void park_them(const Body& then) {
    worker_.emplace("home", [this, then](auto&) {
      const std::uint32_t home = fiberscope_worker_start("home");
      for (std::size_t i = 0; i < kPinned; ++i) {
        pinned_.emplace_back(FiberOptions{.name = "pinned", .pinned_to = home}, park_in_alpha)
            .resume();
      }
      pinned_
          .emplace_back(FiberOptions{.name = "opaque", .pinned_to = home},
                        Fiber::park_without_context)
          .resume();
      parked_ = true;
      then();
    });
    spin_until_set(parked_);
  }

  void keep_the_worker_busy() {
    park_them([this] {
      Fiber({.name = "hog"}, [this] { in_beta([this] { spin_until_set(done_); }); }).resume();
    });
  }

  static void expect_own_stacks(const Seen& seen) {
    const Seen pinned = seen.named("pinned");
    EXPECT_EQ(pinned.size(), kPinned) << seen.text();
    EXPECT_EQ(pinned.in(SampleState::kParked).through("in_alpha").task_count(), kPinned);
    EXPECT_EQ(seen.profile().counts.stale_sticky_walked, kPinned);
    EXPECT_EQ(seen.named("opaque").size(), 0U);
    EXPECT_EQ(seen.dropped(DropReason::kStaleSticky), 1U);
  }

  void TearDown() override { done_ = true; }

  std::deque<Fiber> pinned_;
  std::atomic<bool> parked_ = false;
  std::atomic<bool> done_ = false;
  std::optional<WorkerThread> worker_;
};

TEST_F(Sticky, TasksNeverGetTheStackOfTheirBusyWorker) {
  keep_the_worker_busy();
  Session session({.all_tasks = true});
  await_samples(session, *worker_, 50);
  const Seen seen = finish(session);
  expect_own_stacks(seen);
  EXPECT_GE(seen.through("in_beta").sightings(), 45U);
  EXPECT_EQ(seen.through("in_beta").named("hog").size(), seen.through("in_beta").size());
}

TEST_F(Sticky, TasksOfAWorkerThatHasExitedAreStillWalked) {
  park_them([] {});
  worker_.reset();
  Session session({.all_tasks = true});
  await_rounds(session, 20);
  expect_own_stacks(finish(session));
}

TEST_F(Sticky, TasksAreDroppedAndCountedWhenSkipped) {
  keep_the_worker_busy();
  Session session({.all_tasks = true, .skip_stale_sticky = true});
  await_samples(session, *worker_, 20);
  const Seen seen = finish(session);
  EXPECT_EQ(seen.named("pinned").size(), 0U);
  EXPECT_EQ(seen.profile().counts.stale_sticky_walked, 0U);
  EXPECT_EQ(seen.dropped(DropReason::kStaleSticky), kPinned + 1);
}

}  // namespace
}  // namespace fiberscope::test
