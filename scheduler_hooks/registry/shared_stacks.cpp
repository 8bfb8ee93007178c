#include "scheduler_hooks/registry/shared_stacks.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/guarded.hpp"

namespace fiberscope::shared_stacks {
namespace {

// Four recent stacks with the same hash, by their ends. A null task stands for a shared stack.
struct alignas(64) Bucket {
  struct Way {
    Relaxed<std::uintptr_t> high;
    Relaxed<Task*> task;
  };
  std::array<Way, 4> ways;
};
constexpr unsigned kBucketBits = 10;
constinit std::array<Bucket, 1U << kBucketBits> recent_stacks;
constinit Relaxed<bool> any_shared;
constinit Relaxed<bool> runtime_tells;

Bucket::Way* way_of(std::uintptr_t high) noexcept {
  for (Bucket::Way& way : recent_stacks[hash_address(high, kBucketBits)].ways) {
    if (way.high.get() == high) return &way;
  }
  return nullptr;
}

// The newest comes first, and the oldest that is not shared makes room.
void put_first(std::uintptr_t high, Task* task) noexcept {
  for (Bucket::Way& way : recent_stacks[hash_address(high, kBucketBits)].ways) {
    const std::uintptr_t old_high = way.high.get();
    Task* old_task = way.task.get();
    if (old_high != 0 && old_task == nullptr && task != nullptr) continue;
    way.task.set(std::exchange(task, old_task));
    way.high.set(std::exchange(high, old_high));
    if (high == 0) return;
  }
}

struct Memory {
  std::atomic<bool> busy;
  std::uintptr_t key = 0;
  Displaced task;
};
constexpr unsigned kMemoryBits = 12;
// All zero, so that it takes no room in the library's file.
alignas(Memory) constinit std::array<std::byte, sizeof(Memory) << kMemoryBits> memories{};

// Whoever finds the entry busy goes without.
template <typename Work>
void with_memory(std::uintptr_t key, Work work) noexcept {
  Memory& memory = reinterpret_cast<Memory*>(memories.data())[hash_address(key, kMemoryBits)];
  if (memory.busy.exchange(true, std::memory_order_acquire)) return;
  work(memory);
  memory.busy.store(false, std::memory_order_release);
}

// Odd, which no record's address is.
std::uintptr_t key_of_page(std::uintptr_t sp) noexcept { return sp | 0xfff; }

struct Lodger {
  Task* task;
  TaskId id;

  [[nodiscard]] Task* alive() const noexcept {
    return task != nullptr && task->is(id) ? task : nullptr;
  }
};
using Lodgers = std::pmr::unordered_map<std::uintptr_t, Lodger>;
constinit Guarded<Lodgers> lodgers;
constinit Guarded<std::pmr::polymorphic_allocator<>> copy_memory;

// The stack may hold a sanitizer's poison, which its memcpy would object to.
FIBERSCOPE_ON_HOST_STACK void copy_words(std::uintptr_t from, std::uintptr_t to,
                                         std::size_t size) noexcept {
  for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
    *reinterpret_cast<volatile std::uint64_t*>(to + at) =
        *reinterpret_cast<const std::uint64_t*>(from + at);
  }
}

}  // namespace

bool is_shared(std::uintptr_t stack_high) noexcept {
  const Bucket::Way* way = any_shared.get() ? way_of(stack_high) : nullptr;
  return way != nullptr && way->task.get() == nullptr;
}

void note_shared(std::uintptr_t stack_high) noexcept {
  any_shared.set(true);
  if (Bucket::Way* way = way_of(stack_high)) return way->task.set(nullptr);
  put_first(stack_high, nullptr);
}

void check_for_overlap(Task& task, Task* creator, std::uintptr_t creator_sp) noexcept {
  if (task.is_stackless()) return;
  const std::uintptr_t high = task.stack_high.get();
  // A stack that is carved out of the creator's own lies among its frames, never below them.
  // One that ends where the creator's begins is only its neighbour.
  if (creator != nullptr && creator->holds(high) && high != creator->stack().low &&
      task.stack().low < creator_sp && creator->holds(creator_sp)) {
    creator->flags.fetch_or(Task::kSharesStack);
    task.flags.fetch_or(Task::kSharesStack);
  }
  Bucket::Way* way = way_of(high);
  if (way == nullptr) return put_first(high, &task);
  if (Task* other = way->task.get()) {
    if (other == &task || other->load(std::memory_order_relaxed).state() == TaskState::kFree ||
        other->stack_high.get() != high) {
      return way->task.set(&task);
    }
    other->flags.fetch_or(Task::kSharesStack);
    note_shared(high);
  }
  task.flags.fetch_or(Task::kSharesStack);
}

void copy_frames(Task& task, std::uintptr_t sp) noexcept {
  // It bounds the time of a switch and the memory of a task. Few such tasks are deeper.
  constexpr std::size_t kMostCopied = std::size_t{16} << 10;
  TaskTable::StackCopy* copy = runtime_tells.get() ? nullptr : TaskTable::give_stack_copy(task);
  if (copy == nullptr) return;
  // The end of an estimated stack may lie a little beyond its memory.
  const TaskStack stack = task.stack();
  const std::uintptr_t high = task.has_estimated_stack() ? stack.entry_sp + 1 : stack.high;
  std::size_t size = task.holds(sp) && sp < high ? std::min(high - sp, kMostCopied) & ~7UL : 0;
  if (size > copy->capacity) {
    copy_memory.with([&](std::pmr::polymorphic_allocator<>& memory) {
      void* larger = memory.allocate_bytes(std::bit_ceil(size));
      if (copy->buffer != nullptr) memory.deallocate_bytes(copy->buffer, copy->capacity);
      copy->buffer = larger;
      copy->capacity = std::bit_ceil(size);
    });
    size = std::min(size, copy->capacity);
  }
  const auto buffer = reinterpret_cast<std::uintptr_t>(copy->buffer);
  copy_words(sp, buffer, size);
  copy->shift.set(buffer - sp);
  copy->high.set(sp + size);
  copy->state_word.end_write(task.load(std::memory_order_relaxed).then(TaskState::kParked).bits());
}

void use_runtimes_copy(Task& task, std::uintptr_t from, std::uintptr_t copy_address,
                       std::size_t size) noexcept {
  if (!runtime_tells.get()) runtime_tells.set(true);
  const StateWord word = task.load(std::memory_order_relaxed);
  const bool runs = word.state() == TaskState::kRunning;
  if (!runs && word.state() != TaskState::kParked) return;
  task.flags.fetch_or(Task::kSharesStack);
  TaskTable::StackCopy* copy = TaskTable::give_stack_copy(task);
  if (copy == nullptr) return;
  const StateWord next = word.then(TaskState::kParked);
  copy->state_word.begin_write(next.bits());
  copy->shift.set(copy_address != 0 ? copy_address - from : 0);
  copy->high.set(copy_address != 0 ? from + size : task.stack_high.get());
  // A running task gets that word when it parks. A walk of a parked one is spoilt by it. Its last
  // sample stays true, so the listener is not told.
  if (!runs) task.state_word.store(next.bits());
}

Frames frames_of(const Task& task, StateWord word) noexcept {
  using Place = Frames::Place;
  const TaskTable::StackCopy* copy = TaskTable::stack_copy_of(task);
  // Without the memory for that record, the runtime's word would have been lost.
  if (copy == nullptr) return {Place::kNowhere};
  const std::uint64_t made_for = copy->state_word.begin_read();
  const Frames frames{Place::kInCopy, copy->shift.get(), copy->high.get()};
  if (!copy->state_word.is_unchanged(made_for) || made_for > word.bits()) return {Place::kMoving};
  if (made_for == word.bits()) return frames;
  return {runtime_tells.get() ? Place::kOnStack : Place::kNowhere};
}

void remember(const Task& task) noexcept {
  if (task.load(std::memory_order_relaxed).state() == TaskState::kNew ||
      task.origin.get() == Origin::kFoundManaged) {
    return;
  }
  Displaced displaced{task.id.get(), task.stack(), {}};
  displaced.stack.high = task.stack_high.get();
  std::uintptr_t key = key_of_page(task.registers.get().sp);
  if (!task.has_mark()) {
    displaced.parking = TaskTable::parking_of(task).get();
    key = displaced.parking.record;
  }
  if (key == 0) return;
  with_memory(key, [&](Memory& memory) {
    memory.key = key;
    memory.task = displaced;
  });
}

std::optional<Displaced> recall_by_record(std::uintptr_t record) noexcept {
  std::optional<Displaced> found;
  with_memory(record, [&](const Memory& memory) {
    if (memory.key == record && record != 0) found = memory.task;
  });
  return found;
}

std::optional<Displaced> recall_by_sp(std::uintptr_t sp) noexcept {
  // A saved context lies a little below the frame that saved it.
  constexpr std::uintptr_t kReach = 1024;
  const auto found = recall_by_record(key_of_page(sp));
  return found ? found : recall_by_record(key_of_page(sp + kReach));
}

void lodge(Task& task, std::uintptr_t record) noexcept {
  task.flags.fetch_or(Task::kSharesStack);
  lodgers.with([&](Lodgers& all) {
    Task* before = std::exchange(all[record], {&task, task.id.get()}).alive();
    if (before != nullptr && before != &task) task_table.end(*before);
  });
}

Task* lodged_in(std::uintptr_t record) noexcept {
  Task* task = nullptr;
  if (!any_shared.get()) return nullptr;
  lodgers.with([&](const Lodgers& all) {
    if (const auto found = all.find(record); found != all.end()) task = found->second.alive();
  });
  return task;
}

void reset_after_fork() noexcept {
  lodgers.reset_after_fork();
  copy_memory.reset_after_fork();
}

}  // namespace fiberscope::shared_stacks
