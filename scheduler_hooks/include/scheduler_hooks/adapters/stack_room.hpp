// Keeps the adapters' rarer work off a fiber's stack that may have no room for it.
// Async-signal-safe.
#pragma once

#include "scheduler_hooks/registry/worker.hpp"
#include "scheduler_hooks/side_stack.hpp"

namespace fiberscope {

// Of a followed task's stack, only the part that it has been seen to use is known to be there.
[[gnu::always_inline]] inline bool is_short_of_stack(const Worker& worker) noexcept {
  constexpr std::uintptr_t kEnough = 2048;  // The deepest of that work takes 1,300 bytes.
  const std::uintptr_t sp = processor::caller_stack_pointer();
  const Task* task = worker.running();
  // A trace would pay two system calls for each switch, and a spawn stack is walked from here.
  if (task == nullptr || trace::is_on() || trace::wants_creations()) return false;
  if (task->holds(sp)) return sp - task->stack().low < kEnough;
  return task->has_estimated_stack() && !worker.alternate_stack.holds(sp);
}

// Runs work(), on the worker's own memory if need be.
template <typename Work>
[[gnu::always_inline]] inline void with_stack_room(Work work) noexcept {
  // The first part of the alternate stack is for walks, and a handler's frames are at its far end.
  constexpr std::size_t kPart = std::size_t{64} << 10;
  Worker* worker = this_worker;
  if (worker != nullptr && is_short_of_stack(*worker)) [[unlikely]] {
    return on_side_stack(worker->alternate_stack.memory().subspan(kPart, kPart), work);
  }
  work();
}

}  // namespace fiberscope
