// The tasks that adapters find, by the address at which their stacks end. Thread-safe. A task that
// cannot be indexed, for want of memory or of a lock, goes untracked.
#pragma once

#include "scheduler_hooks/registry/worker.hpp"

namespace fiberscope::stack_index {

bool add(const Task& task) noexcept;
void remove(const Task& task) noexcept;
// Takes out, and ends, the tasks whose stack_high is in [low, high): a new stack covers theirs.
void evict(std::uintptr_t low, std::uintptr_t high) noexcept;
// The same for every task that is not running.
void end_resting_tasks() noexcept;

// The task whose stack holds `sp`. Stacks that are carved out of another come before that one.
// The search gives up at `limit`.
Task* find(std::uintptr_t sp, std::uintptr_t limit) noexcept;

void reset_after_fork() noexcept;

}  // namespace fiberscope::stack_index
