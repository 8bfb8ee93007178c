// Takes the stack of whatever a worker is running, and decides whose it is.
//
// Runs on the listener, or in the worker's own signal handler. Async-signal-safe. The worker must
// not move meanwhile, or the caller must find out that it did.
#pragma once

#include "collector/capture.hpp"

namespace fiberscope {

// Where a worker is.
struct WorkerStop {
  Registers registers;
  AddressRange alternate_stack;
  // Whether the worker walks itself. If not, it may go on, exit and unmap its stack at any moment.
  bool is_own_stack = false;
  const MemoryReader* memory = nullptr;  // Then it is read through this, or else by system calls.
  bool follows_system_call = false;
};

// Two pages hold most stacks whole, so that one system call copies them.
inline constexpr std::size_t kStackCopyBytes = std::size_t{8} << 10;

// Memory for a capture to fill, since it may not allocate.
struct CaptureRoom {
  std::span<Frame> frames;  // At least one.
  LabelWords::Room& labels;
  std::span<std::byte> scratch;  // For copies of a stack that cannot be read in place.
};

Capture capture_worker(const Worker& worker, const WorkerStop& stop, const CodeMap& code,
                       const CaptureRoom& room) noexcept;
// The same with no frames, for a worker that may be running.
Capture capture_task_only(const Worker& worker, LabelWords::Room& labels) noexcept;

// Starts the stack's cache lines on their way, all at once instead of one per frame. Never faults.
inline void prefetch_stack(std::uintptr_t sp, std::uintptr_t high) noexcept {
  constexpr std::uintptr_t kLine = 64;
  // About as many misses as a core can have outstanding.
  constexpr std::uintptr_t kMost = 32 * kLine;
  const std::uintptr_t end = sp + std::min(kMost, high - sp);
  for (std::uintptr_t line = sp & ~(kLine - 1); line < end; line += kLine) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));
    asm volatile("");  // GCC removes a loop that only prefetches.
  }
}

}  // namespace fiberscope
