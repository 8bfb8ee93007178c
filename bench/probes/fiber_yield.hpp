// Two of Boost's fibers that yield to each other. An item is one switch.
#pragma once

#include <benchmark/benchmark.h>

#include <boost/fiber/fiber.hpp>
#include <boost/fiber/operations.hpp>

// It calls no hook, so under `fiberscope record` it is interposed or redirected.
inline void fiber_yield(benchmark::State& state) {
  bool done = false;
  boost::fibers::fiber other([&] {
    while (!done) boost::this_fiber::yield();
  });
  for ([[maybe_unused]] auto iteration : state) boost::this_fiber::yield();
  done = true;
  other.join();
  state.SetItemsProcessed(2 * state.iterations());
}
