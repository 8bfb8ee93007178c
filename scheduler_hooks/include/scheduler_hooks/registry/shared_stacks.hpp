// Tasks that take turns on one stack, which their runtime copies out and back in.
//
// The frames at such a task's own addresses may be another's. So when it parks, its innermost
// frames are copied, unless the runtime says where it keeps its own copy, and it is walked there.
//
// In a program without hooks, a stack that is entered afresh looks like one from a pool, and the
// task that was parked on it is ended. That task is remembered for a while. If it is then resumed
// after all, the stack is known to be shared. Thread-safe.
#pragma once

#include <optional>

#include "scheduler_hooks/registry/task_table.hpp"

namespace fiberscope::shared_stacks {

bool is_shared(std::uintptr_t stack_high) noexcept;
void note_shared(std::uintptr_t stack_high) noexcept;
// For a task that the hooks announce: marks it, and those before it, if a live task has its stack.
void check_for_overlap(Task& task, Task* creator, std::uintptr_t creator_sp) noexcept;

// The first half of a switch, for a task with Task::kSharesStack.
void copy_frames(Task& task, std::uintptr_t sp) noexcept;
// The runtime has put `size` bytes of the task's stack, from the address `from`, at `copy`.
void use_runtimes_copy(Task& task, std::uintptr_t from, std::uintptr_t copy,
                       std::size_t size) noexcept;

struct Frames {
  enum class Place : std::uint8_t { kOnStack, kInCopy, kNowhere, kMoving };
  Place place = Place::kNowhere;
  std::uintptr_t shift = 0;  // From an address on the stack to the same byte in the copy.
  std::uintptr_t high = 0;   // Where the copy ends, on the stack.
};
// For the listener. It holds while the task's word is `word`.
Frames frames_of(const Task& task, StateWord word) noexcept;

// What is kept of a found task when another takes its place on the stack.
struct Displaced {
  TaskId id{};
  TaskStack stack;
  TaskTable::Parking parking;
};
void remember(const Task& task) noexcept;
// A task whose stack pointer was saved in `record`, or one with a mark that was parked near `sp`.
std::optional<Displaced> recall_by_record(std::uintptr_t record) noexcept;
std::optional<Displaced> recall_by_sp(std::uintptr_t sp) noexcept;

// The found tasks on shared stacks go by the record that their context is saved in. Whoever had
// that record before is ended.
void lodge(Task& task, std::uintptr_t record) noexcept;
Task* lodged_in(std::uintptr_t record) noexcept;

void reset_after_fork() noexcept;

}  // namespace fiberscope::shared_stacks
