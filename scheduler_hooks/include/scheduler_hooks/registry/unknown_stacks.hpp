// Stacks that a worker entered by a switch that nothing follows.
//
// Such a stack is known only by where its outermost frame begins, and gets a task id for that
// address. When too many stacks share the table, one gets a second id, but never another's.
#pragma once

#include "scheduler_hooks/registry/task.hpp"

namespace fiberscope::unknown_stacks {

// Whether the process has been seen to switch unfollowed. Until then, a worker can be trusted to be
// on its current task's stack.
[[gnu::visibility("hidden")]] extern constinit Relaxed<bool> any_met;

// Whether `sp` is on the stack of a worker's current task, as far as that is known without a walk.
inline bool may_hold(const Task& task, std::uintptr_t sp) noexcept {
  return task.holds(sp) || (task.has_estimated_stack() && !any_met.get() &&
                            task.stack_high.get() - sp <= Task::kLargestStack);
}

// For the listener.
TaskId id_for(std::uintptr_t root_sp) noexcept;
// For an adapter that makes a record for the stack. Zero if it has no id yet.
TaskId take_id(std::uintptr_t root_sp) noexcept;

}  // namespace fiberscope::unknown_stacks
