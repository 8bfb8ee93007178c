// What language runtimes use: phases, safepoints and the per-sample callback.
#include <csignal>
#include <fiberscope/markers.hpp>

#include "live.hpp"

namespace fiberscope::test {
namespace {

using testing::ElementsAre;

TEST(Phases, GoWithTheCodeThatRanInThemAndShareTheTotal) {
  Session session({.rate_hz = 5000});
  std::chrono::nanoseconds collecting{};
  std::chrono::nanoseconds all{};
  Fiber({.name = "mutator"}, [&] {
    repeat_for_cpu(400ms, [&] {
      in_alpha([&] { all += spin_about(600us); });
      const WorkerPhase phase(FIBERSCOPE_PHASE_GC);
      in_beta([&] { collecting += spin_about(200us); });
      const WorkerPhase own("sweep");
      in_gamma([&] { all += spin_about(200us); });
    });
  }).resume();
  all += collecting;
  const Seen seen = finish(session).named("mutator");
  for (const auto& [function, phase] :
       {std::pair("in_alpha", ""), std::pair("in_beta", "gc"), std::pair("in_gamma", "sweep")}) {
    EXPECT_GT(seen.through(function).sightings(), 10U) << seen.text();
    EXPECT_EQ(seen.through(function).in_phase(phase).size(), seen.through(function).size());
  }
  const double share = 1.0 * collecting / all;
  EXPECT_NEAR(seen.in_phase("gc").ticks() / seen.ticks(), share,
              share_tolerance(share, seen.effective_size()));
}

// A coroutine of an interpreter: it has no native stack.
class Coroutine {
 public:
  explicit Coroutine(const char* name) {
    const fiberscope_task_info info{.size = sizeof info, .pointer = this, .name = name};
    task_ = fiberscope_task_create(&info);
  }
  Coroutine(const Coroutine&) = delete;
  ~Coroutine() { fiberscope_task_end(task_); }

  void run(const Body& body) const {
    fiberscope_switch_begin();
    fiberscope_switch_end(task_);
    body();
    fiberscope_switch_begin();
    fiberscope_switch_end(nullptr);
  }

 private:
  fiberscope_task* task_;
};

void spin_until_ticks_are_due(std::uint32_t count) {
  while (fiberscope_ticks_due() < count) spin_for(10us);
}

void safepoint_in(const char* function) {
  const std::array<fiberscope_frame, 2> frames = {
      {{function, "app.lua", 12}, {"main", nullptr, 0}}};
  fiberscope_safepoint(frames.data(), frames.size());
}

TEST(Safepoints, TakeTheWaitingTicksByPhaseAndStopFlushesTheRest) {
  fiberscope_safepoint_mode(1);
  sigset_t urgent;
  sigemptyset(&urgent);
  sigaddset(&urgent, SIGURG);
  pthread_sigmask(SIG_BLOCK, &urgent, nullptr);
  const Coroutine script("script");
  const Coroutine unfinished("unfinished");
  Session session({.rate_hz = 200});
  script.run([] {
    spin_until_ticks_are_due(10);
    {
      const WorkerPhase phase(FIBERSCOPE_PHASE_GC);
      spin_until_ticks_are_due(fiberscope_ticks_due() + 30);
    }
    safepoint_in("render");
    EXPECT_LT(fiberscope_ticks_due(), 40U);
  });
  unfinished.run([] { spin_until_ticks_are_due(fiberscope_ticks_due() + 20); });
  const Seen seen = finish(session);

  const Seen rendering = seen.named("script").through("render");
  ASSERT_GT(rendering.size(), 1U) << seen.text();
  EXPECT_THAT(*rendering.begin()->functions, ElementsAre("render", "main"));
  // A tick that is counted at an edge may belong to either side.
  EXPECT_GE(rendering.in_phase("gc").ticks(), 29);
  EXPECT_GE(rendering.in_phase("").ticks(), 1);
  EXPECT_LE(rendering.size(), 2 + seen.drops().size());
  EXPECT_GE(seen.named("unfinished").ending(StackEnd::kNoSafepoint).ticks(), 19);
  EXPECT_EQ(seen.named("unfinished").through("render").size(), 0U);

  sigset_t pending;
  sigpending(&pending);
  EXPECT_EQ(sigismember(&pending, SIGURG), 0);
}

TEST(Safepoints, NeverGiveOneCoroutinesTicksTheFramesOfAnother) {
  fiberscope_safepoint_mode(1);
  const Coroutine careful("careful");
  const Coroutine careless("careless");
  Session session({.rate_hz = 5000});
  repeat_for_cpu(200ms, [&] {
    careless.run([] { spin_about(300us); });
    careful.run([] {
      spin_about(300us);
      safepoint_in("work");
    });
  });
  const Seen seen = finish(session);
  EXPECT_GT(seen.named("careless").sightings(), 10U) << seen.text();
  EXPECT_GT(seen.through("work").sightings(), 10U);
  EXPECT_EQ(seen.through("work").named("careful").size(), seen.through("work").size());
}

TEST(Safepoints, AWorkerThatNeverReachesOneShowsInASnapshot) {
  const WorkerThread stuck("stuck", [](auto& stop) {
    fiberscope_safepoint_mode(1);
    const WorkerPhase phase(FIBERSCOPE_PHASE_GC);
    spin_until_set(stop);
  });
  const Session session;
  await(session, [](const Profile& profile) {
    return std::ranges::any_of(profile.samples, [&](const Sample& sample) {
      return sample.end == StackEnd::kNoSafepoint &&
             profile.label_set(sample.label_set).phase == "gc";
    });
  });
}

TEST(Callback, SeesEachSampleOnAThreadOfItsOwn) {
  const WorkerThread worker("busy", [](auto& stop) {
    const Label label("tenant", "acme");
    spin_until_set(stop);
  });
  std::set<std::uint64_t> shown;
  Session session({.on_sample = [&](const fiberscope_sample& sample) {
    EXPECT_NE(gettid(), worker.tid());
    EXPECT_EQ(sample.tid, worker.tid());
    EXPECT_GT(sample.depth, 1U);
    shown.insert(sample.cycles);
  }});
  await_samples(session, worker, 50);
  const Recording recording = session.stop();
  std::set<std::uint64_t> recorded;
  std::string last_label;
  recording.for_each([&](const fiberscope_sample& sample) {
    recorded.insert(sample.cycles);
    last_label = sample.label_count == 1 ? sample.labels[1] : "";
  });
  EXPECT_EQ(shown, recorded);
  EXPECT_EQ(last_label, "acme");
}

TEST(Callback, FailingSixHundredTimesInARowCostsThoseSamplesAlone) {
  const WorkerThread worker("busy", spin_until_set);
  std::atomic<std::uint64_t> calls = 0;
  Session session({.rate_hz = 5000, .on_sample = [&](const fiberscope_sample&) {
                     if (++calls <= 600) throw std::runtime_error("no");
                   }});
  await(session, [&](const Profile&) { return calls > 700; });
  const Seen seen = finish(session);
  EXPECT_EQ(seen.dropped(DropReason::kCallbackFailed), 600U);
  EXPECT_EQ(seen.size() + 600, calls + seen.profile().status.missed_callbacks);
}

TEST(Callback, OneThatIsStuckHoldsUpNeitherWorkersNorSampling) {
  const WorkerThread worker("busy", spin_until_set);
  std::atomic<bool> released = false;
  std::atomic<std::uint64_t> calls = 0;
  Session session({.on_sample = [&](const fiberscope_sample&) {
    ++calls;
    sleep_until_set(released);
  }});
  await(session, [&](const Profile& profile) {
    return calls != 0 && samples_of(profile, worker.id()) > 100;
  });
  EXPECT_EQ(calls, 1U);
  released = true;
  released.notify_all();
  const Seen seen = finish(session);
  EXPECT_EQ(calls + seen.profile().status.missed_callbacks, seen.size());
}

}  // namespace
}  // namespace fiberscope::test
