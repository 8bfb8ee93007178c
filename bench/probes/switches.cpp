// The cost of a switch, with the hooks and without. An item is one switch.
#include <benchmark/benchmark.h>

#include <boost/context/detail/fcontext.hpp>
#include <fiberscope/session.hpp>
#include <thread>

#include "fiber_yield.hpp"

namespace {

namespace fcontext = boost::context::detail;

template <bool kHooked, int kBurst = 0>
void ping_pong(benchmark::State& state) {
  std::vector<char> stack(std::size_t{64} << 10);
  const fiberscope_task_info info{
      .size = sizeof info, .stack = stack.data(), .stack_size = stack.size()};
  fiberscope_task* task = fiberscope_task_create(&info);
  const auto entry = [](fcontext::transfer_t from) {
    for (;;) {
      if (kHooked) fiberscope_switch_end(static_cast<fiberscope_task*>(from.data));
      if (kHooked) fiberscope_switch_begin();
      from = fcontext::jump_fcontext(from.fctx, nullptr);
    }
  };
  void* context = fcontext::make_fcontext(stack.data() + stack.size(), stack.size(), entry);
  int in_burst = 0;
  for ([[maybe_unused]] auto iteration : state) {
    if (kBurst != 0 && ++in_burst == kBurst) {
      state.PauseTiming();
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      state.ResumeTiming();
      in_burst = 0;
    }
    if (kHooked) fiberscope_switch_begin();
    context = fcontext::jump_fcontext(context, task).fctx;
    if (kHooked) fiberscope_switch_end(nullptr);
  }
  fiberscope_task_end(task);
  state.SetItemsProcessed(2 * state.iterations());
}

void bare(benchmark::State& state) { ping_pong<false>(state); }
BENCHMARK(bare);

void hooked(benchmark::State& state) { ping_pong<true>(state); }
BENCHMARK(hooked);

void sampled(benchmark::State& state) {
  const fiberscope::Session session({.all_tasks = true});
  ping_pong<true>(state);
}
BENCHMARK(sampled);

// In bursts that fit in the ring, since an event that is lost costs less than one that is logged.
void traced(benchmark::State& state) {
  const fiberscope::Session session({.trace = true});
  ping_pong<true, 10'000>(state);
}
BENCHMARK(traced)->Iterations(500'000);

BENCHMARK(fiber_yield);

}  // namespace
