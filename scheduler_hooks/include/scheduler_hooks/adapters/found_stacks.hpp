// The tasks that adapters find in a program that does not call the hooks, by stack address.
//
// Such a program may free a stack without a word. Each stack therefore carries a mark at its top:
// a task whose mark is gone is over, and a new stack ends every task whose mark it covers.
// Thread-safe.
#pragma once

#include "scheduler_hooks/registry/worker.hpp"

// For code that touches a fiber's stack outside its live frames, which a sanitizer may have
// poisoned.
#define FIBERSCOPE_ON_HOST_STACK __attribute__((no_sanitize("address")))

namespace fiberscope {

// Sits at Task::stack_high. It holds all that is needed to enter the fiber, so that the program
// runs correctly whatever becomes of the task's record.
struct alignas(16) StackMark {
  TaskId id;
  std::uintptr_t seal;  // The mark's own address, scrambled.
  Task* task;
  void (*entry)();
  void* first_data;  // What the first jump into the fiber passed.
  std::uint32_t stack_size;
  bool can_return;  // Its entry function may end it by returning.

  // Any constant would do that a program is unlikely to have on its stack.
  static constexpr std::uintptr_t kScramble = 0xf1be'25c0'9e5e'a1edU;
  static std::uintptr_t seal_at(std::uintptr_t address) noexcept { return address ^ kScramble; }
  // Null once the task has ended.
  [[nodiscard]] Task* live_task() const noexcept {
    return task != nullptr && task->is(id) ? task : nullptr;
  }
};

// The part of it that tells whose stack it is.
inline constexpr std::uintptr_t kMarkBytes = offsetof(StackMark, seal) + sizeof(StackMark::seal);

// Whether a found task's stack still carries its mark. has(address, word) compares one word, in a
// way that suits how sure the caller is that the memory is there.
template <typename Has>
[[gnu::always_inline]] inline bool carries_its_mark(const Task& task, Has has) noexcept {
  const std::uintptr_t mark = task.stack_high.get();
  return has(mark + offsetof(StackMark, id), static_cast<std::uint64_t>(task.id.get())) &&
         has(mark + offsetof(StackMark, seal), StackMark::seal_at(mark));
}

// Other stacks are left alone. Boost ignores the size, so a program can get away with a wrong one.
inline bool is_trackable_size(std::size_t bytes) noexcept {
  return bytes >= 1024 && bytes <= Task::kLargestStack;
}

// Registers a task for the stack, and writes its mark `reserve` bytes below `high`.
StackMark& mark_stack(std::uintptr_t low, std::uintptr_t high, std::size_t reserve, void (*entry)(),
                      std::uintptr_t pointer) noexcept;
// The task of a mark that a runtime has copied back to a shared stack. One that was taken for ended
// gets a record again. Null if there is no memory.
Task* revive_by_mark(StackMark& mark, std::uintptr_t pointer) noexcept;
// The same, for a stack pointer that is being resumed. Null if no mark is known to lie above it.
Task* task_copied_back(std::uintptr_t sp) noexcept;
void end_found_task(Task& task) noexcept;
[[gnu::visibility("hidden")]] extern constinit Relaxed<bool> any_task_found;

// The found task, or the worker's own, whose stack holds `sp`.
Task* task_holding(const Worker& worker, std::uintptr_t sp) noexcept;

// The same, for a stack that was entered unseen. It costs system calls, to see that the stack has
// not passed to a coroutine that is not tracked.
Task* task_really_holding(const Worker& worker, std::uintptr_t sp) noexcept;

// The first half of a switch. It also notices that the program changed stacks unseen, as longjmp
// does, so that the context is never filed under the wrong task.
inline void begin_found_switch(Worker& worker, const SavedRegisters& context) noexcept {
  const Task* task = worker.running();
  if (task == nullptr || !task->holds(context.sp)) [[unlikely]] {
    Task* holder = task_really_holding(worker, context.sp);
    // A followed task may be deeper than it has been before.
    if (holder != nullptr || task == nullptr || !task->has_estimated_stack()) {
      worker.switching.set(false);
      worker.end_switch(holder);
    } else {
      worker.running()->extend_down_to(context.sp);
    }
  }
  worker.begin_switch(context);
  if (task != nullptr && task->has(Task::kSharesStack)) [[unlikely]] {
    shared_stacks::remember(*task);
  }
}

// A scheduler that calls the hooks knows better than an adapter, and two accounts of one switch
// would contradict each other. From its first task on, adapters only pass calls through, and the
// tasks that they found count as over.
[[gnu::visibility("hidden")]] extern constinit Relaxed<bool> adapters_stood_down;
void stand_adapters_down() noexcept;
// Stands them down because `library` does not switch as they expect, and tells the user why.
void refuse_layout(const char* library, const char* fault) noexcept;
// The first such fault, or null.
[[gnu::visibility("hidden")]] extern constinit std::atomic<const char*> layout_fault;

}  // namespace fiberscope
