// The known answer of known.h on folly's fibers, whose manager pools them with their stacks.
#include <folly/fibers/Baton.h>
#include <folly/fibers/FiberManager.h>
#include <folly/fibers/SimpleLoopController.h>

#include <array>
#include <memory>

#include "known.h"

namespace fibers = folly::fibers;

static std::array<fibers::Baton, kParked> released;
static int finished = 0;
static int parked = 0;

KEPT static void finish_early(bool yields) {
  if (yields) fibers::yield();
  ++finished;
}

KEPT static void park_here(fibers::Baton& baton) {
  ++parked;
  about_to_park();
  baton.wait();
  --parked;
}

KEPT static void keep_busy(const fibers::FiberManager& manager) {
  burn();
  print_counts(finished, parked);
  const size_t alive = manager.fibersAllocated() - manager.fibersPoolSize();
  printf("others %zu\npooled %zu\n", alive - kParked - 1, manager.fibersPoolSize());
  for (fibers::Baton& baton : released) baton.post();
}

int main() {
  fibers::FiberManager::Options options;
  options.stackSize = size_t{64} * 1024;
  fibers::FiberManager manager(std::make_unique<fibers::SimpleLoopController>(), options);
  const auto run_all = [&] {
    while (manager.hasTasks()) manager.loopUntilNoReady();
  };
  for (int i = 0; i < kFinished; ++i) manager.addTask([i] { finish_early(i % 2 == 1); });
  run_all();
  for (fibers::Baton& baton : released) manager.addTask([&baton] { park_here(baton); });
  manager.addTask([&] { keep_busy(manager); });
  run_all();
  return kStatus;
}
