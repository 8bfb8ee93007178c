#include "scheduler_hooks/adapters/found_stacks.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "base/errno_guard.hpp"
#include "base/futex_compare.hpp"
#include "scheduler_hooks/adapters/stack_index.hpp"
#include "scheduler_hooks/adapters/stack_room.hpp"

namespace fiberscope {

constinit Relaxed<bool> adapters_stood_down;
constinit Relaxed<bool> any_task_found;
constinit std::atomic<const char*> layout_fault;

namespace {

bool has_word_if_mapped(std::uintptr_t address, std::uint64_t word) noexcept {
  return equal_by_futex(address, std::as_bytes(std::span(&word, 1)));
}

std::pair<dev_t, ino_t> standard_error_file() noexcept {
  const ErrnoGuard errno_guard;
  struct stat file {};
  fstat(STDERR_FILENO, &file);
  return {file.st_dev, file.st_ino};
}

// A daemon may have given that descriptor to a file that must not be written to. Zero until this
// library's constructors have run.
const std::pair<dev_t, ino_t> kFirstStandardError = standard_error_file();

}  // namespace

void stand_adapters_down() noexcept {
  if (adapters_stood_down.get()) return;
  adapters_stood_down.set(true);
  // So that the trace has their ends. One that is running keeps its samples until it switches.
  stack_index::end_resting_tasks();
}

void refuse_layout(const char* library, const char* fault) noexcept {
  const char* none = nullptr;
  if (adapters_stood_down.get() || !layout_fault.compare_exchange_strong(none, fault)) return;
  stand_adapters_down();
  if (kFirstStandardError.second != 0 && kFirstStandardError != standard_error_file()) return;
  const ErrnoGuard errno_guard;
  // Not fprintf, which takes more stack than a fiber may have.
  for (const char* part :
       {"fiberscope: not tracking fibers, because this program's ", library,
        " is of an unknown kind: ", fault, ". Only running stacks are sampled.\n"}) {
    syscall(SYS_write, STDERR_FILENO, part, std::strlen(part));
  }
}

FIBERSCOPE_ON_HOST_STACK StackMark& mark_stack(std::uintptr_t low, std::uintptr_t high,
                                               std::size_t reserve, void (*entry)(),
                                               std::uintptr_t pointer) noexcept {
  const std::uintptr_t address = (high - reserve) & ~(alignof(StackMark) - 1);
  stack_index::evict(low, high);
  Task* task = spawn_task({.pointer = pointer, .origin = Origin::kFound, .name = {}},
                          {low, address}, reinterpret_cast<std::uintptr_t>(entry));
  if (task != nullptr && shared_stacks::is_shared(address)) {
    task->flags.fetch_or(Task::kSharesStack);
    // A Boost context has no record, and its pointer is the top of its stack.
    if (pointer != high) shared_stacks::lodge(*task, pointer);
  } else if (task != nullptr && !stack_index::add(*task)) {
    task_table.end(*task);
    task = nullptr;
  }
  auto& mark = *reinterpret_cast<StackMark*>(address);
  mark.id = task != nullptr ? task->id.get() : TaskId{};
  mark.seal = StackMark::seal_at(address);
  mark.task = task;
  mark.entry = entry;
  mark.first_data = nullptr;
  mark.stack_size = static_cast<std::uint32_t>(address - low);
  mark.can_return = false;
  return mark;
}

FIBERSCOPE_ON_HOST_STACK Task* revive_by_mark(StackMark& mark, std::uintptr_t pointer) noexcept {
  if (Task* task = mark.live_task()) return task;
  if (mark.id == TaskId{} || adapters_stood_down.get()) return nullptr;
  const auto high = reinterpret_cast<std::uintptr_t>(&mark);
  shared_stacks::note_shared(high);
  if (Task* occupant = stack_index::find(high, high);
      occupant != nullptr && occupant->stack_high.get() == high) {
    stack_index::remove(*occupant);
    occupant->flags.fetch_or(Task::kSharesStack);
    shared_stacks::remember(*occupant);
  }
  mark.task = task_table.create({.id = mark.id, .pointer = pointer, .origin = Origin::kFound},
                                {high - mark.stack_size, high},
                                reinterpret_cast<std::uintptr_t>(mark.entry));
  if (mark.task != nullptr) mark.task->flags.fetch_or(Task::kSharesStack);
  return mark.task;
}

Task* task_copied_back(std::uintptr_t sp) noexcept {
  const auto old = shared_stacks::recall_by_sp(sp);
  if (!old || sp < old->stack.low || sp > old->stack.high) return nullptr;
  const ErrnoGuard errno_guard;
  const std::uintptr_t high = old->stack.high;
  if (!has_word_if_mapped(high + offsetof(StackMark, seal), StackMark::seal_at(high))) {
    return nullptr;
  }
  Task* task = revive_by_mark(*reinterpret_cast<StackMark*>(high), high);
  if (task != nullptr) task->set_entry_sp(old->stack.entry_sp);
  return task;
}

void end_found_task(Task& task) noexcept {
  with_stack_room([&task] {
    stack_index::remove(task);
    task_table.end(task);
  });
}

Task* task_holding(const Worker& worker, std::uintptr_t sp) noexcept {
  constexpr std::uintptr_t kLargestSearched = std::uintptr_t{64} << 20;
  const bool on_thread_stack = worker.root != nullptr && worker.root->holds(sp);
  const std::uintptr_t limit =
      on_thread_stack ? worker.root->stack_high.get() : sp + kLargestSearched;
  Task* holder = nullptr;
  with_stack_room([&] { holder = stack_index::find(sp, limit); });
  return holder == nullptr && on_thread_stack ? worker.root : holder;
}

Task* task_really_holding(const Worker& worker, std::uintptr_t sp) noexcept {
  Task* task = task_holding(worker, sp);
  if (task == nullptr || !task->has_mark()) return task;
  const ErrnoGuard errno_guard;
  // The top of that stack may have been unmapped.
  return carries_its_mark(*task, has_word_if_mapped) ? task : nullptr;
}

}  // namespace fiberscope
