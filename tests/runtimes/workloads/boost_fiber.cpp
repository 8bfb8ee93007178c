// The known answer of known.h on Boost.Fiber.
#include <boost/fiber/condition_variable.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/operations.hpp>
#include <vector>

#include "known.h"

namespace fibers = boost::fibers;

static fibers::mutex mutex;
static fibers::condition_variable released;
static bool done = false;
static int finished = 0;
static int parked = 0;

KEPT static void finish_early(bool yields) {
  if (yields) boost::this_fiber::yield();
  ++finished;
}

KEPT static void park_here() {
  std::unique_lock lock(mutex);
  ++parked;
  about_to_park();
  released.wait(lock, [] { return done; });
  --parked;
}

KEPT static void keep_busy() {
  burn();
  print_counts(finished, parked);
  done = true;
  released.notify_all();
}

int main() {
  std::vector<fibers::fiber> all;
  all.reserve(kFinished);
  for (int i = 0; i < kFinished; ++i) all.emplace_back(finish_early, i % 2 == 1);
  for (fibers::fiber& fiber : all) fiber.join();
  all.clear();
  for (int i = 0; i < kParked; ++i) all.emplace_back(park_here);
  all.emplace_back(keep_busy);
  for (fibers::fiber& fiber : all) fiber.join();
  return kStatus;
}
