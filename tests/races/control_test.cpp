// The control server, asked by threads of its own process.
#include <unistd.h>

#include <algorithm>

#include "control/ask.hpp"
#include "races.hpp"

namespace fiberscope {
namespace {

bool lists_the_waiter(const std::string& recording) {
  const Profile profile = read_profile(recording);
  return std::ranges::any_of(profile.samples, [&](const Sample& sample) {
    return profile.task_name(sample.task) == "waiter";
  });
}

TEST(ControlServer, RecordsForClientsWhileTheProgramsOwnSessionsComeAndGo) {
  create_task("waiter");
  const ChurningWorkers workers;
  std::atomic<int> clients = 2;
  on_three_threads([&](unsigned index) {
    serve();
    if (index == 0) {
      while (clients.load(std::memory_order_relaxed) != 0) Session({.all_tasks = true}).stop();
      return;
    }
    control::Request request;
    request.settings.all_tasks = true;
    request.settings.trace = index == 1;
    for (int i = 0; i < 6; ++i) {
      request.duration = std::chrono::milliseconds(i * 10);
      EXPECT_TRUE(lists_the_waiter(control::ask(getpid(), request)));
    }
    clients.fetch_sub(1, std::memory_order_relaxed);
  });
}

// These commands reach the program's own session, which the program uses and frees meanwhile.
TEST(ControlServer, PausesAndCopiesASessionThatItsOwnerIsUsing) {
  using control::Kind;
  const ChurningWorkers workers;
  serve();
  std::atomic<int> answered = 0;
  on_three_threads([&](unsigned index) {
    for (unsigned i = 0; answered.load(std::memory_order_relaxed) < 20; ++i) {
      if (index == 0) {
        Session session({.all_tasks = true, .ring_bytes = 1 << 20});
        for (int use = 0; use < 10; ++use) {
          session.set_threads("churn");
          session.resume();
          std::this_thread::sleep_for(std::chrono::milliseconds(5));
        }
        continue;
      }
      try {
        control::command(getpid(), std::array{Kind::kSnapshot, Kind::kPause, Kind::kResume}[i % 3]);
        answered.fetch_add(1, std::memory_order_relaxed);
      } catch (const UserError&) {
        std::this_thread::yield();  // It came between two sessions.
      }
    }
  });
}

}  // namespace
}  // namespace fiberscope
