// Switches that the loader cannot interpose on as a whole: those of a static Boost, and longjmp.
// An item is one switch.
#undef _FORTIFY_SOURCE  // Its longjmp refuses to go to another stack.
#include <ucontext.h>

#include <array>
#include <boost/context/detail/fcontext.hpp>
#include <csetjmp>
#include <vector>

#include "fiber_yield.hpp"

namespace {

namespace fcontext = boost::context::detail;

constexpr std::size_t kStackBytes = std::size_t{64} << 10;

BENCHMARK(fiber_yield);

// Here an item is a whole fiber, which is made, yields once and ends.
void fiber_life(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    boost::fibers::fiber([] { boost::this_fiber::yield(); }).join();
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(fiber_life);

void bare_fcontext(benchmark::State& state) {
  std::vector<char> stack(kStackBytes);
  const auto entry = [](fcontext::transfer_t from) {
    // From below its outermost frame, as a real task does.
    const auto yield = [](void* to) __attribute__((noinline)) {
      std::array<char, 128> frame;
      benchmark::DoNotOptimize(frame);
      for (;;) to = fcontext::jump_fcontext(to, nullptr).fctx;
    };
    yield(from.fctx);
  };
  void* context = fcontext::make_fcontext(stack.data() + stack.size(), stack.size(), entry);
  for ([[maybe_unused]] auto iteration : state) {
    context = fcontext::jump_fcontext(context, nullptr).fctx;
  }
  state.SetItemsProcessed(2 * state.iterations());
}
BENCHMARK(bare_fcontext);

// A ring of tasks, started by makecontext and switched by jumps, as QEMU's coroutines are.
struct Jumper {
  jmp_buf buffer;
  Jumper* next;
};
Jumper* running_jumper;

[[gnu::noinline]] void yield_by_jump() {
  Jumper* const self = running_jumper;
  if (_setjmp(self->buffer) != 0) return;
  running_jumper = self->next;
  _longjmp(running_jumper->buffer, 1);
}

[[gnu::noinline]] void start_jumper(Jumper& task, std::vector<char>& stack) {
  ucontext_t here;
  ucontext_t there;
  getcontext(&there);
  there.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
  const auto entry = [] {
    std::array<char, 128> frame;
    benchmark::DoNotOptimize(frame);
    for (;;) yield_by_jump();
  };
  makecontext(&there, entry, 0);
  task.next = running_jumper;
  running_jumper->next = &task;
  if (_setjmp(running_jumper->buffer) != 0) return;
  running_jumper = &task;
  swapcontext(&here, &there);
}

void longjmp_yield(benchmark::State& state) {
  std::vector<char> stack(kStackBytes);
  Jumper first{};
  Jumper second{};
  running_jumper = &first;
  start_jumper(second, stack);
  for ([[maybe_unused]] auto iteration : state) yield_by_jump();
  running_jumper = nullptr;
  state.SetItemsProcessed(2 * state.iterations());
}
BENCHMARK(longjmp_yield);

}  // namespace
