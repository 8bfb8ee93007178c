// Every task record, in numbered slots, and which of them changed.
//
// Lock-free for any number of threads. It grows by mmap and never shrinks. One listener may watch a
// slot that is not running; the next change to that slot ends the watch and is reported once by
// take_changes(). A task that nobody watches pays nothing for this.
//
// A change is a store and then a look at the watch, with no fence between them: one would double
// the cost of the hooks. So a change that crosses the start of a watch can go unreported, while its
// store waits in a processor's buffer. The listener looks at each task again a round later.
#pragma once

#include <vector>

#include "scheduler_hooks/registry/task.hpp"
#include "scheduler_hooks/registry/task_notes.hpp"

namespace fiberscope {

class TaskTable {
 public:
  // Null only when memory has run out. A task of Origin::kThread begins as running.
  // It takes the labels of `parent`, which may be null, and gets a new id unless it has one.
  Task* create(TaskIdentity identity, const TaskStack& stack, std::uintptr_t entry,
               const Task* parent = nullptr) noexcept;
  // Returns once the listener can no longer be reading the task's stack.
  void end(Task& task) noexcept;
  // For a task that has no record yet.
  TaskId reserve_id() noexcept { return TaskId{last_id_.fetch_add(1) + 1}; }
  void make_ready(Task& task) noexcept;
  // Who holds what the task waits on. It lies apart, in pages that few programs ever touch.
  static Relaxed<TaskId>& holder_of(const Task& task) noexcept;
  // These lie apart too. Null if it has none.
  static TaskNotes* notes_of(const Task& task) noexcept {
    return task.has(Task::kHasNotes) ? &room_for_notes(task) : nullptr;
  }
  // For the task itself, or its creator. Null only when memory has run out.
  static TaskNotes* give_notes(Task& task, const TaskNotes* parent = nullptr) noexcept;

  // What a followed switch routine stored when the task left.
  struct Parking {
    std::uintptr_t sp = 0;
    std::uintptr_t record = 0;  // The address that it was stored at; zero if that is not known.
    bool operator==(const Parking&) const = default;
    // A routine that is handed the stack pointer itself does not show which record it came from.
    [[nodiscard]] bool is_resumed_by(const Parking& loaded) const noexcept {
      return sp == loaded.sp && (record == loaded.record || loaded.record == 0);
    }
  };
  class SharedParking {
   public:
    [[nodiscard]] Parking get() const noexcept { return {sp_.get(), record_.get()}; }
    void set(const Parking& parking) noexcept {
      sp_.set(parking.sp);
      record_.set(parking.record);
    }

   private:
    Relaxed<std::uintptr_t> sp_;
    Relaxed<std::uintptr_t> record_;
  };
  static SharedParking& parking_of(const Task& task) noexcept {
    return chunk_of(task).parkings[index_of(task)];
  }

  // Where the frames of a task on a shared stack are; see shared_stacks.hpp.
  struct StackCopy {
    SequenceLock<std::uint64_t> state_word;  // The task's, for as long as the next two hold.
    Relaxed<std::uintptr_t> shift;
    Relaxed<std::uintptr_t> high;
    void* buffer;  // Ours. It stays with the record, for the tasks to come.
    std::size_t capacity;
  };
  // Null if no task near this one has needed it.
  static StackCopy* stack_copy_of(const Task& task) noexcept;
  // Null only when memory has run out.
  static StackCopy* give_stack_copy(const Task& task) noexcept;

  static void report_if_watched(Task& task) noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (task.watched.get()) [[unlikely]] {
      report_change(task);
    }
  }

  // Slots below this number exist.
  [[nodiscard]] std::uint32_t size() const noexcept {
    return size_.load(std::memory_order_acquire);  // Pairs with take_fresh_slot().
  }
  [[nodiscard]] Task& at(std::uint32_t slot) const noexcept {
    return chunk(slot / kChunkTasks).tasks[slot % kChunkTasks];
  }
  static std::uint32_t slot_of(const Task& task) noexcept;

  // Fails if the word is no longer `seen`, so it also checks all that was read since.
  static bool watch(Task& task, StateWord seen) noexcept {
    task.watched.set(true);
    return task.is_unchanged(seen);
  }
  void take_changes(std::vector<std::uint32_t>& slots);

  // Milliseconds on a clock that only the listener advances: hooks cannot afford a real one.
  [[nodiscard]] std::uint32_t coarse_time() const noexcept { return coarse_time_.get(); }
  void set_coarse_time(std::uint32_t milliseconds) noexcept { coarse_time_.set(milliseconds); }

  // Tasks ever created, apart from workers' own stacks.
  [[nodiscard]] std::uint64_t fibers_created() const noexcept {
    const std::uint64_t threads = threads_created_.load();
    return last_id_.load() - threads;
  }

 private:
  friend struct RegistryExport;

  // A chunk lies at the start of an aligned 4 MiB block, so a record's address gives its chunk.
  static constexpr std::size_t kChunkBytes = std::size_t{4} << 20;
  static constexpr std::uint32_t kChunkTasks = 254 * 64;
  static constexpr std::uint32_t kMaxChunks =
      std::numeric_limits<std::uint32_t>::max() / kChunkTasks;

  struct Chunk {
    std::uint32_t first_slot;
    std::atomic<std::array<TaskNotes, kChunkTasks>*> notes;
    std::atomic<std::array<StackCopy, kChunkTasks>*> stack_copies;
    std::array<std::atomic<std::uint64_t>, 4> changed_words;  // A bit for each word of `changed`.
    std::array<std::atomic<std::uint64_t>, kChunkTasks / 64> changed;
    std::array<Task, kChunkTasks> tasks;
    alignas(4096) std::array<Relaxed<TaskId>, kChunkTasks> holders;
    alignas(4096) std::array<SharedParking, kChunkTasks> parkings;
  };
  static_assert(sizeof(Chunk) <= kChunkBytes);

  [[nodiscard]] Chunk& chunk(std::uint32_t number) const noexcept {
    return *chunks_[number].load(std::memory_order_acquire);
  }
  static Chunk& chunk_of(const Task& task) noexcept {
    return *reinterpret_cast<Chunk*>(reinterpret_cast<std::uintptr_t>(&task) & ~(kChunkBytes - 1));
  }
  static std::size_t index_of(const Task& task) noexcept {
    return static_cast<std::size_t>(&task - chunk_of(task).tasks.data());
  }
  static TaskNotes& room_for_notes(const Task& task) noexcept;
  // Inline, because a followed switch must call nothing that may use a vector register.
  [[gnu::always_inline]] static void report_change(Task& task) noexcept {
    task.watched.set(false);
    Chunk& home = chunk_of(task);
    const std::size_t index = index_of(task);
    // The summary bit is set last and cleared first, so a change is never left without one.
    home.changed[index / 64].fetch_or(std::uint64_t{1} << index % 64);
    home.changed_words[index / 4096].fetch_or(std::uint64_t{1} << index / 64 % 64);
  }
  bool ensure_chunk(std::uint32_t number) noexcept;
  Task* take_fresh_slot() noexcept;
  Task* take_free_slot() noexcept;
  void free_slot(Task& task) noexcept;

  alignas(64) Relaxed<std::uint32_t> coarse_time_;
  alignas(64) std::atomic<std::uint64_t> last_id_{};
  std::atomic<std::uint64_t> threads_created_{};
  std::atomic<std::uint64_t> free_list_{};  // A change count above, a slot plus one below.
  std::atomic<std::uint32_t> size_{};
  alignas(64) std::array<std::atomic<Chunk*>, kMaxChunks> chunks_{};
};

[[gnu::visibility("hidden")]] extern constinit TaskTable task_table;

}  // namespace fiberscope
