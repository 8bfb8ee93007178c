// The event queues, from the hooks that fill them to the listener that drains them.
#include <algorithm>
#include <fiberscope/markers.hpp>

#include "races.hpp"

namespace fiberscope {
namespace {

// Each worker has a queue, which passes to a later worker when it exits. Other threads share one.
TEST(EventQueues, KeepOrCountEveryMarkerOfThreadsThatComeAndGo) {
  constexpr std::int64_t kThreadsEach = 10;
  constexpr std::int64_t kMarkersEach = 500;
  Session session({.threads = "nobody"});
  on_three_threads([](unsigned index) {
    for (std::int64_t thread = 0; thread < kThreadsEach; ++thread) {
      std::thread([&] {
        if (index == 0) fiberscope_worker_start("marking");
        for (std::int64_t i = 0; i < kMarkersEach; ++i)
          mark("marker", {{"i", i}, {"twice", 2 * i}});
      }).join();
    }
  });
  const Recording recording = session.stop();
  EXPECT_EQ(recording.count("markers") + recording.count("lost_markers"),
            3U * kThreadsEach * kMarkersEach);
  for (const Marker& marker : profile_of(recording).markers) {
    ASSERT_EQ(2 * std::get<std::int64_t>(marker.fields.at(0).value),
              std::get<std::int64_t>(marker.fields.at(1).value));
  }
}

// An event names a task whose record may be in use again by the time that it is drained.
TEST(EventQueues, TraceTasksThatHaveEndedSince) {
  constexpr std::ptrdiff_t kTasksEach = 2000;
  Session session({.threads = "nobody", .all_tasks = true, .trace = true, .spawn_stacks = true});
  on_three_threads([](unsigned) {
    fiberscope_worker_start("tracing");
    for (std::ptrdiff_t i = 0; i < kTasksEach; ++i) {
      fiberscope_task* task = create_task("traced");
      pretend_to_run(task);
      fiberscope_task_ready(task);
      fiberscope_task_end(task);
    }
  });
  const Profile profile = profile_of(session.stop());
  const auto kept = std::ranges::count(profile.trace, TraceEvent::Kind::kSwitch, &TraceEvent::kind);
  // To each task and back, and one to a worker's own stack as it starts.
  constexpr std::ptrdiff_t kSwitches = 3 * (2 * kTasksEach + 1);
  EXPECT_LE(kept, kSwitches);
  EXPECT_GE(kept + static_cast<std::ptrdiff_t>(profile.status.lost_events), kSwitches);
}

TEST(EventQueues, AreWrittenWhileSessionsStartAndStop) {
  const ChurningWorkers workers;
  std::atomic<int> sessions = 0;
  on_three_threads([&](unsigned index) {
    while (sessions.load(std::memory_order_relaxed) < 10) {
      if (index == 0) {
        Session session({.trace = true});
        if (session.stop().count("markers") != 0) sessions.fetch_add(1, std::memory_order_relaxed);
      } else {
        mark("marker");
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    }
  });
}

}  // namespace
}  // namespace fiberscope
