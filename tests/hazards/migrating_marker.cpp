// Built with link-time optimisation, together with the hooks. Tasks move between two workers inside
// open intervals, and say in each payload where they began and ended.
#include <fiberscope/markers.hpp>
#include <fiberscope/session.hpp>

#include "workloads/fiber.hpp"

using namespace workload;

int main(int /*argc*/, char** argv) {
  constexpr std::uint32_t kTurns = 2000;
  fiberscope::Session session({.rate_hz = 10'000});
  std::atomic<std::uint32_t> turn = 0;
  std::uint32_t here = 0;
  Fiber fiber({.name = "migrant"}, [&] {
    for (;;) {
      const fiberscope::Zone zone("moving");
      fiberscope::Interval interval("move");
      const std::uint32_t from = here;
      Fiber::park();
      spin_for(50us);
      interval.end({{"from", from}, {"to", here}});
    }
  });
  const auto take_turns = [&](std::uint32_t mine) {
    for (const std::uint32_t id = fiberscope_worker_start(nullptr); mine <= kTurns; mine += 2) {
      for (std::uint32_t now = turn; now != mine; now = turn) turn.wait(now);
      here = id;
      fiber.resume();
      ++turn;
      turn.notify_all();
    }
  };
  std::thread other(take_turns, 1);
  take_turns(0);
  other.join();
  session.stop().save(argv[1]);
}
