// One look at a stack, as the sampler hands it to the collector. All of it is async-signal-safe.
#pragma once

#include "recording/events.hpp"
#include "scheduler_hooks/registry/worker.hpp"
#include "stackwalk/walk.hpp"

namespace fiberscope {

// Whose stack it was and how the walk went. The frames are passed beside it.
struct Capture {
  DropReason drop = DropReason::kNone;
  TaskIdentity task{};
  Walk walk{};
  std::optional<WorkerId> worker{};
  std::uint64_t turn = 0;  // See Worker::turn().
  std::uint32_t stack_used = 0;
  std::uint32_t stack_size = 0;
  std::span<const std::uint64_t> labels{};  // LabelWords, in memory that the caller provided.
  // No switch was seen to enter the stack, so `task` is still empty.
  bool unfollowed = false;
  bool in_callback = false;  // See Sample.

  void measure_stack(const Task& owner, std::uintptr_t sp) noexcept {
    if (owner.has_estimated_stack()) return;
    stack_size = owner.stack_size.get();
    stack_used = owner.holds(sp) ? static_cast<std::uint32_t>(owner.stack_high.get() - sp) : 0;
  }
};

inline Registers registers_of(const SavedRegisters& saved) noexcept {
  return Registers::at(ReturnAddress{saved.pc}, saved.sp, saved.fp);
}

// Where a walk of the task may read. `alternate` is the signal stack of the thread that runs it.
StackBounds bounds_of(const Task& task, AddressRange alternate = {}) noexcept;

}  // namespace fiberscope
