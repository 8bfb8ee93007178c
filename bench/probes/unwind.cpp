// A warm walk of the same stack, by fiberscope and by libunwind. An item is a frame.
#define UNW_LOCAL_ONLY
#include <benchmark/benchmark.h>
#include <libunwind.h>

#include "frames.hpp"
#include "scheduler_hooks/registry/saved_registers.hpp"
#include "stackwalk/self/loaded_modules.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/walk.hpp"

namespace {

using namespace fiberscope;

constexpr std::size_t kRoom = 256;

template <typename Unwind>
void measure(benchmark::State& state, Unwind unwind) {
  bench::under_frames<30>([&] {
    std::size_t frames = 0;
    for ([[maybe_unused]] auto iteration : state) frames += unwind();
    state.SetItemsProcessed(static_cast<std::int64_t>(frames));
  });
}

[[gnu::noinline]] std::size_t walk_caller(const CodeMap& code, std::span<Frame> frames) {
  const SavedRegisters caller = caller_registers();
  return walk(code, Registers::at(ReturnAddress{caller.pc}, caller.sp, caller.fp),
              {{caller.sp, UINTPTR_MAX}}, StackMemory(), frames)
      .depth;
}

void ours(benchmark::State& state) {
  static const CodeMap code(LoadedModules().list(), own_memory());
  std::array<Frame, kRoom> frames;
  measure(state, [&] { return walk_caller(code, frames); });
}
BENCHMARK(ours);

void libunwind(benchmark::State& state) {
  std::array<void*, kRoom> frames;
  measure(state, [&] { return static_cast<std::size_t>(unw_backtrace(frames.data(), kRoom)); });
}
BENCHMARK(libunwind);

}  // namespace
