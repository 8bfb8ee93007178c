// A Boost.Fiber program that knows nothing of fiberscope. Two fibers compute, three quarters and
// one quarter of the time, while others wait. It prints the first one's true share.
#include <boost/fiber/algo/shared_work.hpp>
#include <boost/fiber/condition_variable.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/operations.hpp>
#include <cstdio>
#include <thread>

#include "workloads/work.hpp"

using namespace workload;
namespace fibers = boost::fibers;

namespace {

constexpr int kWaiters = 50;

fibers::mutex mutex;
fibers::condition_variable finished;
int computing = 2;

[[gnu::noinline]] void wait_for_the_end() {
  std::unique_lock lock(mutex);
  finished.wait(lock, [] { return computing == 0; });
}

void compute(std::chrono::nanoseconds slice, std::chrono::nanoseconds& total) {
  for (int i = 0; i < 2500; ++i) {
    total += spin_about(slice);
    boost::this_fiber::yield();
  }
  const std::lock_guard lock(mutex);
  if (--computing == 0) finished.notify_all();
}

}  // namespace

// With an argument, a second thread shares the fibers.
int main(int argc, char**) {
  const auto share_work = [] { fibers::use_scheduling_algorithm<fibers::algo::shared_work>(); };
  std::thread second([&] {
    if (argc == 1) return;
    share_work();
    wait_for_the_end();
  });
  if (argc > 1) share_work();
  std::chrono::nanoseconds in_first{};
  std::chrono::nanoseconds in_second{};
  std::vector<fibers::fiber> all;
  for (int i = 0; i < kWaiters; ++i) all.emplace_back([] { in_gamma(wait_for_the_end); });
  all.emplace_back([&] { in_alpha([&] { compute(150us, in_first); }); });
  all.emplace_back([&] { in_beta([&] { compute(50us, in_second); }); });
  for (fibers::fiber& fiber : all) fiber.join();
  second.join();
  std::printf("%f\n", 1.0 * in_first / (in_first + in_second));
}
