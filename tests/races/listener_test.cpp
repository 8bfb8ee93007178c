// The listener against the workers that it signals and the threads that command it.
#include "signals/listener.hpp"

#include <algorithm>

#include "races.hpp"

namespace fiberscope {
namespace {

// Only a worker's signal handler can make one of these.
std::ptrdiff_t running_samples(const Recording& recording) {
  return std::ranges::count_if(profile_of(recording).samples, [](const Sample& sample) {
    return !sample.dropped() && sample.state == SampleState::kRunning;
  });
}

TEST(Listener, SignalsWorkersThatComeAndGo) {
  const ChurningWorkers workers;
  for (const bool capture_inline : {false, true}) {
    Session session({.all_tasks = true, .rate_hz = 5000, .capture_inline = capture_inline});
    while (running_samples(session.fetch()) < 200) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }
}

TEST(Listener, TakesCommandsForOneSessionFromManyThreads) {
  const ChurningWorkers workers;
  Session session({.all_tasks = true, .rate_hz = 5000});
  on_three_threads([&](unsigned index) {
    for (int i = 0; i < 30; ++i) {
      if (index == 0) i % 2 == 0 ? session.pause() : session.resume();
      if (index == 1) session.set_threads(i % 2 == 0 ? "nobody" : "churn");
      if (index == 2 && i % 10 == 0) session.clear();
      EXPECT_EQ(session.fetch().count("file_damaged"), 0U);
    }
  });
}

TEST(Listener, StartsAndStopsForManyCallersAndGivesEachItsOwnAnswer) {
  on_three_threads([](unsigned index) {
    for (int i = 0; i < 50; ++i) {
      const std::string own = std::to_string(index) + " " + std::to_string(i);
      std::string answer;
      try {
        Listener::shared()->call([&] {
          if (i % 2 == 0) throw std::runtime_error(own);
          answer = own;
        });
      } catch (const std::runtime_error& error) {
        answer = error.what();
      }
      ASSERT_EQ(answer, own);
    }
  });
}

}  // namespace
}  // namespace fiberscope
