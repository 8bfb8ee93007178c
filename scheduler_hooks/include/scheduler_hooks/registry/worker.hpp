// One worker's record, and the list of them all. Records are reused but never freed.
//
// A worker's thread is the only writer of its record, apart from `signal_sources`,
// `mailboxes` and `ticks_due`. Its own signal handler may read it at any instruction.
#pragma once

#include <semaphore.h>
#include <sys/types.h>

#include <ctime>
#include <optional>

#include "scheduler_hooks/events/event_ring.hpp"
#include "scheduler_hooks/events/trace.hpp"
#include "scheduler_hooks/registry/alternate_stack.hpp"
#include "scheduler_hooks/registry/shared_stacks.hpp"
#include "scheduler_hooks/registry/task_table.hpp"
#include "scheduler_hooks/registry/wait_gate.hpp"
#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

class Mailbox;

// How many recordings may sample a worker at once: the process's own, and four clients'. Each has a
// recording slot, a number below this.
inline constexpr std::size_t kMaxConcurrentRecordings = 5;

struct alignas(64) Worker {
  Relaxed<Task*> current;  // Null when it runs something that is not tracked.
  Relaxed<std::uint64_t> current_state_word;
  Relaxed<bool> switching;
  Relaxed<bool> is_off_task_stack;  // See OffTaskStack.
  Task* root = nullptr;

  // What an adapter carries across a jump.
  struct Jump {
    Task* to = nullptr;
    void* on_top = nullptr;
    TaskState leave_as = TaskState::kParked;
    bool priming = false;
  } jump;

  // The last switch whose second half ran early. For a few instructions after that, the worker is
  // still on the stack of `task`, inside the call at `pc`.
  struct Departure {
    Relaxed<Task*> task;
    Relaxed<std::uintptr_t> pc;  // Zero if the frames cannot be told by it.
    Relaxed<std::uintptr_t> sp;

    void set(Task* leaving, const SavedRegisters& from) noexcept {
      task.set(leaving);
      pc.set(from.pc);
      sp.set(from.sp);
    }
  } departure;

  WaitGate idle;  // The scheduler has nothing to run.
  WaitGate call;  // Inside a library call that may block.

  Relaxed<std::uint64_t> polls;        // Entries into an event loop's poll, plus exits from it.
  Relaxed<const char*> runtime_phase;  // Such as "gc". Null if there is none.
  Relaxed<bool> at_safepoints_only;
  Relaxed<bool> declared;   // A scheduler has said that it is a worker.
  Relaxed<bool> says_idle;  // It has, at least once.
  Relaxed<std::uint64_t> first_state_word;

  alignas(64) std::atomic<int> signal_sources{};  // The recordings that may cause it a signal.
  // It wants no signal. Each side writes its one of these two and then reads the other.
  std::atomic<bool> is_about_to_exec{};
  std::array<std::atomic<Mailbox*>, kMaxConcurrentRecordings> mailboxes{};
  std::atomic<EventRing*> events{};
  std::atomic<std::uint32_t> ticks_due{};  // Since its last safepoint.

  // The id plus one, or zero while no thread owns the record. Its release store publishes the rest.
  std::atomic<std::uint32_t> generation{};
  Relaxed<pid_t> tid;
  Relaxed<clockid_t> cpu_clock;
  Relaxed<Clock::time_point> created;   // Zero unless the thread was seen being made.
  Relaxed<Clock::time_point> ended;     // When the record was last given up.
  Relaxed<std::uint64_t> final_cpu_ns;  // The processor time of the last thread that gave it up.
  SharedName name;                      // Empty when the thread's own name is to be used.

  // See copying_switches.hpp.
  struct Copying {
    std::array<Task*, 2> records{};
    Task* owner = nullptr;
    Relaxed<TaskId> leaving;  // Between the two halves.
  } copying;

  std::uint32_t trace_id = 0;  // As `generation`, but also set while it starts and stops.
  bool stays_until_exit = false;
  AlternateStack alternate_stack;
  PackedLabels label_draft;
  std::atomic<bool> claimed{};
  Worker* next = nullptr;

  [[nodiscard]] std::optional<WorkerId> id() const noexcept {
    const std::uint32_t value = generation.load(std::memory_order_acquire);
    return value == 0 ? std::nullopt : std::optional(WorkerId{value - 1});
  }

  // Null too if the task was ended behind this worker's back.
  [[nodiscard]] Task* running() const noexcept {
    Task* task = current.get();
    if (task != nullptr &&
        task->state_word.load(std::memory_order_relaxed) == current_state_word.get()) [[likely]] {
      return task;
    }
    return nullptr;
  }

  // The task whose stack `task` runs on.
  [[nodiscard]] const Task& stack_owner(const Task& task) const noexcept {
    const Task* own = task.is_stackless() ? __atomic_load_n(&root, __ATOMIC_RELAXED) : nullptr;
    return own != nullptr ? *own : task;
  }

  [[nodiscard]] bool is_foreign() const noexcept {
    return !declared.get() && first_state_word.get() == current_state_word.get() &&
           current.get() != nullptr && current.get()->origin.get() == Origin::kThread;
  }

  // Writes LabelWords for the running task, which may be null, and returns how many. Nothing if
  // they changed meanwhile, as they cannot on its own thread or while it is held.
  std::optional<std::size_t> copy_labels(const Task* task, std::uint64_t* out) const noexcept {
    out[0] = reinterpret_cast<std::uintptr_t>(runtime_phase.get());
    out[1] = 0;
    const TaskNotes* notes = task != nullptr ? TaskTable::notes_of(*task) : nullptr;
    if (notes != nullptr) return notes->copy_to(out, &label_draft);
    return out[0] != 0 ? LabelWords::kHead : 0;
  }

  [[nodiscard]] bool is_waiting() const noexcept {
    return WaitGate::is_open(idle.passages() | call.passages());
  }

  [[nodiscard]] bool is_between_polls() const noexcept {
    const std::uint64_t count = polls.get();
    return count != 0 && count % 2 == 0;
  }

  // For one task, it is the same until the worker switches, idles or polls.
  [[nodiscard]] std::uint64_t turn() const noexcept {
    return current_state_word.get() + idle.passages() + polls.get();
  }

  // In both halves every call is rare and is a tail call, so that no register has to be saved.
  void begin_switch(const SavedRegisters& context) noexcept {
    if (is_waiting()) [[unlikely]] {
      return begin_switch_from_wait(context.pc, context.sp, context.fp);
    }
    Task* task = running();
    if (task == nullptr) [[unlikely]] {
      return switching.set(true);
    }
    begin_switch_from(*task, context);
    if (task->has(Task::kSharesStack)) [[unlikely]] {
      shared_stacks::copy_frames(*task, context.sp);
    }
  }
  // For a caller that knows the running task, and that the worker is not waiting.
  void begin_switch_from(Task& task, const SavedRegisters& context) noexcept {
    task.registers.set(context);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    switching.set(true);
  }

  // `arrived` may be null. If this is its first run and `sp` is given, that is its entry
  // function's.
  [[gnu::always_inline]] void end_switch(Task* arrived, TaskState leave_as = TaskState::kParked,
                                         std::uintptr_t sp = 0) noexcept {
    if (trace::is_on()) [[unlikely]] {
      return end_traced_switch(arrived, leave_as, sp);
    }
    change_task(arrived, leave_as, sp);
  }

  // The same, for a caller that knows that the trace is off.
  [[gnu::always_inline]] void change_task(Task* arrived, TaskState leave_as,
                                          std::uintptr_t sp) noexcept {
    Task* left = running();
    if (left != nullptr && left != arrived) [[likely]] {
      if (!switching.get()) [[unlikely]] {
        left->registers.set({});
      }
      left->resting_since.set(task_table.coarse_time());
      // Publishes the context to the listener's acquiring load. Nobody watches a running task.
      left->state_word.end_write(StateWord(current_state_word.get()).then(leave_as).bits());
    }
    const StateWord before =
        arrived != nullptr ? arrived->load(std::memory_order_relaxed) : StateWord();
    if (before.state() <= TaskState::kNew) [[unlikely]] {
      if (before.state() == TaskState::kFree) {
        current.set(nullptr);
        switching.set(false);
        return;
      }
      if (sp != 0) arrived->set_entry_sp(sp);
    }
    const std::uint64_t word = before.then(TaskState::kRunning).bits();
    arrived->state_word.begin_write(word);
    current.set(arrived);
    current_state_word.set(word);
    arrived->ready.set(false);
    arrived->wait_reason.set(nullptr);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    switching.set(false);
    TaskTable::report_if_watched(*arrived);
  }

 private:
  void end_traced_switch(Task* arrived, TaskState leave_as, std::uintptr_t sp) noexcept;
  void begin_switch_from_wait(std::uintptr_t pc, std::uintptr_t sp, std::uintptr_t fp) noexcept;
};

// Initial-exec, so that reading it never calls the loader or the allocator, even in a library
// that was opened with dlopen.
[[gnu::tls_model("initial-exec"),
  gnu::visibility("hidden")]] extern constinit thread_local Worker* this_worker;

WorkerId reserve_worker_id() noexcept;
// What a thread's creator knows of it. With this, starting a worker does not call the allocator,
// which would reserve 64 MiB of address space for a thread that may never use it.
struct ThreadBirth {
  WorkerId id{};  // Reserved by the creator, so that ids follow the order of creation.
  Clock::time_point time;
  std::uintptr_t stack_low = 0;  // Zero if the C library provides the stack.
  std::size_t stack_size = 0;
};
// Null only when memory has run out.
Worker* start_worker(const ThreadBirth* birth = nullptr) noexcept;
void stop_worker() noexcept;
// For a thread that is gone, and may have left by the bare system call, which runs no destructor.
void reclaim_worker(Worker& worker, WorkerId id) noexcept;
// Releases every worker but the calling thread, which alone lives on in a forked child.
void reset_workers_after_fork() noexcept;

// Makes a child of the task that the calling thread runs. Null only when memory has run out.
Task* spawn_task(TaskIdentity identity, const TaskStack& stack, std::uintptr_t entry) noexcept;

// The task that the calling thread runs, if any.
inline Task* running_task() noexcept {
  return this_worker != nullptr ? this_worker->running() : nullptr;
}

// Who makes a task that is being registered now. A followed one is first seen when it starts, and
// whichever task ran before it need not have made it.
inline const Task* creator_of(Origin origin) noexcept {
  return origin == Origin::kFollowed ? nullptr : running_task();
}

inline Worker* this_or_new_worker() noexcept {
  Worker* worker = this_worker;
  return worker != nullptr ? worker : start_worker();
}

// Follow `next` from here for every record, in use or not.
Worker* first_worker() noexcept;
// Moves whenever a worker starts, stops or is renamed.
std::uint64_t worker_list_version() noexcept;
// Has the next worker that starts post the semaphore, which must never be destroyed.
void post_when_worker_starts(sem_t& semaphore) noexcept;
void rename_worker(Worker& worker, const char* name) noexcept;

}  // namespace fiberscope
