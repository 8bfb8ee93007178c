#include "scheduler_hooks/registry/task_table.hpp"

#include <sys/mman.h>

#include "scheduler_hooks/events/trace.hpp"
#include "scheduler_hooks/lazy_map.hpp"

namespace fiberscope {
namespace {

constexpr std::uint64_t kLowHalf = 0xffffffff;

void* map_aligned(std::size_t size) noexcept {
  void* mapped = mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* start = static_cast<char*>(mapped);
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(start) & (size - 1);
  if (skip != 0) munmap(start, skip);
  munmap(start + skip + size, size - skip);
  return start + skip;
}

template <typename Visit>
void take_bits(std::atomic<std::uint64_t>& word, Visit visit) {
  if (word.load(std::memory_order_relaxed) == 0) return;
  for (std::uint64_t bits = word.exchange(0); bits != 0; bits &= bits - 1) {
    visit(static_cast<std::uint32_t>(std::countr_zero(bits)));
  }
}

}  // namespace

constinit TaskTable task_table;

Task* TaskTable::create(TaskIdentity identity, const TaskStack& stack, std::uintptr_t entry,
                        const Task* parent) noexcept {
  Task* task = take_free_slot();
  if (task == nullptr) task = take_fresh_slot();
  if (task == nullptr) return nullptr;
  const bool is_thread = identity.origin == Origin::kThread;
  const auto id = static_cast<std::uint64_t>(identity.id != TaskId{} ? identity.id : reserve_id());
  const std::uint64_t distance = id - static_cast<std::uint64_t>(identity.parent);
  task->id.set(TaskId{id});
  task->parent_distance.set(
      distance != id && distance <= kLowHalf ? static_cast<std::uint32_t>(distance) : 0);
  task->flags.store(0, std::memory_order_relaxed);
  const TaskNotes* inherited = parent != nullptr ? notes_of(*parent) : nullptr;
  if (inherited != nullptr && !inherited->labels().empty()) give_notes(*task, inherited);
  if (is_thread) threads_created_.fetch_add(1);
  task->pointer.set(identity.pointer);
  task->sticky_worker.set(identity.sticky_worker);
  task->origin.set(identity.origin);
  task->name.set(identity.name);
  task->stack_size.set(static_cast<std::uint32_t>(std::min(stack.high - stack.low, kLowHalf)));
  task->stack_high.set(stack.high);
  task->entry_depth.set(0);
  task->set_entry_sp(stack.entry_sp);
  task->registers.set({.pc = entry});
  task->wait_reason.set(nullptr);
  task->resting_since.set(coarse_time());
  task->ready.set(false);
  const TaskState phase = is_thread ? TaskState::kRunning : TaskState::kNew;
  // Publishes the fields to the listener's acquiring load.
  task->state_word.store(task->load(std::memory_order_relaxed).then(phase).bits(),
                         std::memory_order_release);
  report_if_watched(*task);
  return task;
}

void TaskTable::end(Task& task) noexcept {
  // Freeing a slot twice would hand it to two tasks.
  const StateWord word = task.load(std::memory_order_relaxed);
  if (word.state() == TaskState::kFree) return;
  if (trace::wants_end_of(task)) trace::log_end(task);
  // Sequentially consistent, so that the listener sees it before anything that reuses the stack.
  task.state_word.store(word.then(TaskState::kFree).bits());
  report_if_watched(task);
  free_slot(task);
}

void TaskTable::make_ready(Task& task) noexcept {
  if (trace::is_on()) trace::log_wake(task);
  task.ready.set(true);
  report_if_watched(task);
}

Relaxed<TaskId>& TaskTable::holder_of(const Task& task) noexcept {
  return chunk_of(task).holders[index_of(task)];
}

TaskTable::StackCopy* TaskTable::stack_copy_of(const Task& task) noexcept {
  auto* copies = chunk_of(task).stack_copies.load(std::memory_order_acquire);
  return copies != nullptr ? &(*copies)[index_of(task)] : nullptr;
}

TaskTable::StackCopy* TaskTable::give_stack_copy(const Task& task) noexcept {
  map_once(chunk_of(task).stack_copies);
  return stack_copy_of(task);
}

TaskNotes& TaskTable::room_for_notes(const Task& task) noexcept {
  return (*chunk_of(task).notes.load(std::memory_order_acquire))[index_of(task)];
}

TaskNotes* TaskTable::give_notes(Task& task, const TaskNotes* parent) noexcept {
  if (map_once(chunk_of(task).notes) == nullptr) return nullptr;
  TaskNotes& notes = room_for_notes(task);
  notes.begin(parent);
  task.flags.fetch_or(Task::kHasNotes);
  return &notes;
}

std::uint32_t TaskTable::slot_of(const Task& task) noexcept {
  return chunk_of(task).first_slot + static_cast<std::uint32_t>(index_of(task));
}

void TaskTable::take_changes(std::vector<std::uint32_t>& slots) {
  const std::uint32_t count = size();
  for (std::uint32_t number = 0; number * kChunkTasks < count; ++number) {
    Chunk& home = chunk(number);
    for (std::uint32_t group = 0; group < home.changed_words.size(); ++group) {
      take_bits(home.changed_words[group], [&](std::uint32_t word_in_group) {
        const std::uint32_t word = group * 64 + word_in_group;
        take_bits(home.changed[word],
                  [&](std::uint32_t bit) { slots.push_back(home.first_slot + word * 64 + bit); });
      });
    }
  }
}

bool TaskTable::ensure_chunk(std::uint32_t number) noexcept {
  if (number >= kMaxChunks) return false;
  if (chunks_[number].load(std::memory_order_acquire) != nullptr) return true;
  const ErrnoGuard errno_guard;
  // All zero is a valid chunk. Constructing it would touch every page.
  auto* made = static_cast<Chunk*>(map_aligned(kChunkBytes));
  if (made == nullptr) return false;
  made->first_slot = number * kChunkTasks;
  Chunk* none = nullptr;
  if (!chunks_[number].compare_exchange_strong(none, made)) munmap(made, kChunkBytes);
  return true;
}

Task* TaskTable::take_fresh_slot() noexcept {
  std::uint32_t slot = size_.load(std::memory_order_relaxed);
  do {
    if (!ensure_chunk(slot / kChunkTasks)) return nullptr;
  } while (!size_.compare_exchange_weak(slot, slot + 1));
  return &at(slot);
}

// A free record has no use for `sticky_worker`, which links the list.
Task* TaskTable::take_free_slot() noexcept {
  std::uint64_t head = free_list_.load();
  while ((head & kLowHalf) != 0) {
    Task& task = at(static_cast<std::uint32_t>(head) - 1);
    const std::uint64_t next = ((head | kLowHalf) + 1) | task.sticky_worker.get();
    if (free_list_.compare_exchange_weak(head, next)) return &task;
  }
  return nullptr;
}

void TaskTable::free_slot(Task& task) noexcept {
  std::uint64_t head = free_list_.load();
  do {
    task.sticky_worker.set(static_cast<std::uint32_t>(head));
  } while (!free_list_.compare_exchange_weak(head, ((head | kLowHalf) + 1) | (slot_of(task) + 1)));
}

}  // namespace fiberscope
