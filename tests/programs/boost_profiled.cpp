// A Boost.Fiber program with the algorithm wrapped. Three fibers take turns, so that two are always
// ready, while a fourth waits. Then all of them sleep, and the scheduler is idle.
#include <boost/fiber/algo/round_robin.hpp>
#include <boost/fiber/algo/shared_work.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/operations.hpp>
#include <fiberscope/boost_fiber.hpp>

#include "workloads/work.hpp"

using namespace workload;
namespace fibers = boost::fibers;

int main(int argc, char**) {
  if (argc > 1) {
    fibers::use_scheduling_algorithm<fiberscope::Profiled<fibers::algo::shared_work>>(true);
  } else {
    fibers::use_scheduling_algorithm<fiberscope::Profiled<fibers::algo::round_robin>>();
  }
  std::vector<fibers::fiber> takers(3);
  for (fibers::fiber& fiber : takers) {
    fiber = fibers::fiber([] {
      fiberscope::name_this_fiber("taker");
      for (int i = 0; i < 50; ++i, boost::this_fiber::yield()) burn_cpu(1ms);
    });
  }
  fibers::fiber([&] {
    fiberscope::name_this_fiber("waiter");
    for (fibers::fiber& fiber : takers) fiber.join();
    boost::this_fiber::sleep_for(100ms);
  }).join();
}
