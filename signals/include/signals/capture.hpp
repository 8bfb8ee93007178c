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
  // No switch was seen to enter the stack. `task` is empty; see identify_unfollowed().
  bool unfollowed = false;

  void measure_stack(const Task& owner, std::uintptr_t sp) noexcept {
    if (owner.has_estimated_stack()) return;
    stack_size = owner.stack_size.get();
    stack_used = owner.holds(sp) ? static_cast<std::uint32_t>(owner.stack_high.get() - sp) : 0;
  }
};

struct WorkerStop {
  Registers registers;
  AddressRange alternate_stack;
  bool held = true;  // If not, it may wake, exit and unmap its stack at any moment.
};

struct CaptureRoom {
  std::span<Frame> frames;  // At least one.
  ContextWords::Room& context;
  std::span<std::byte> scratch;  // For copies of a stack that cannot be read in place.
};

Capture capture_worker(const Worker& worker, const WorkerStop& stop, const CodeMap& code,
                       const CaptureRoom& room) noexcept;
// The same with no frames, for a worker that may be running.
Capture glance_at_worker(const Worker& worker, ContextWords::Room& context) noexcept;

inline Registers registers_of(const SavedContext& context) noexcept {
  return Registers::at(ReturnAddress{context.pc}, context.sp, context.fp);
}

StackBounds bounds_of(const Task& task, AddressRange alternate = {}) noexcept;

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
