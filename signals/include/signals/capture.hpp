// Takes the stack of whatever a worker is running, and decides whose it is.
// Async-signal-safe. The worker must not move meanwhile, or the caller must find out that it did.
#pragma once

#include "recording/events.hpp"
#include "scheduler_hooks/worker.hpp"
#include "stackwalk/walk.hpp"

namespace fiberscope {

struct Capture {
  DropReason drop = DropReason::kNone;
  TaskIdentity task{};
  Walk walk{};
  std::optional<WorkerId> worker{};
  std::uint64_t turn = 0;
  std::uint32_t stack_used = 0;
  std::uint32_t stack_size = 0;
  std::span<const std::uint64_t>
      context{};  // ContextWords, in the room that the capture was given.

  void measure_stack(const Task& owner, std::uintptr_t sp) noexcept {
    stack_size = owner.stack_size.get();
    stack_used = owner.holds(sp) ? static_cast<std::uint32_t>(owner.stack_high.get() - sp) : 0;
  }
};

struct WorkerStop {
  Registers registers;
  AddressRange alternate_stack;
};

Capture capture_worker(const Worker& worker, const WorkerStop& stop, const CodeMap& code,
                       StackMemory memory, std::span<Frame> frames,
                       ContextWords::Room& context) noexcept;
// The same with no frames, for a worker that may be running.
Capture glance_at_worker(const Worker& worker, ContextWords::Room& context) noexcept;

inline Registers registers_of(const SavedContext& context) noexcept {
  return Registers::at(ReturnAddress{context.pc}, context.sp, context.fp);
}

inline StackBounds bounds_of(const TaskStack& stack, AddressRange alternate = {}) noexcept {
  return {{stack.low, stack.high}, stack.entry_sp, alternate};
}

// Starts the stack's cache lines on their way, all at once instead of one per frame. Never faults.
inline void prefetch_stack(std::uintptr_t sp, std::uintptr_t high) noexcept {
  constexpr std::uintptr_t kLine = 64;
  constexpr std::uintptr_t kMost = 32 * kLine;
  const std::uintptr_t end = sp + std::min(kMost, high - sp);
  for (std::uintptr_t line = sp & ~(kLine - 1); line < end; line += kLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));
    asm volatile("");  // GCC removes a loop that only prefetches.
  }
}

}  // namespace fiberscope
