// Drives the registry from switch routines of any design, and from longjmp.
//
// All that is seen is a call that is about to load another stack pointer. One that a task was
// parked with resumes that task. Any other begins a new task, whose stack is taken to end there and
// to reach as deep as it has been seen. Both halves of the switch happen at once, a few
// instructions early; see Worker::Departure.
//
// These run on the program's stacks, possibly in its signal handlers. They keep errno and never
// call its allocator.
#pragma once

#include "scheduler_hooks/adapters/found_stacks.hpp"

namespace fiberscope {

// What a routine that saves one context and resumes another is about to do.
struct Swap {
  SavedRegisters from;
  TaskTable::Parking saved;   // What it stores for the leaving task, and where.
  TaskTable::Parking loaded;  // What it loads for the arriving one.
};

// Where the arriving task goes on.
struct Landing {
  std::uintptr_t sp = 0;
  std::uintptr_t pc = 0;      // Zero if not known.
  bool pc_is_return = false;  // If it is a parked task, then `pc` is that of its context.
};

// The calling thread's last setjmp since its last followed switch. The wrappers write it.
extern "C"
    [[gnu::tls_model("initial-exec"),
      gnu::visibility("hidden")]] constinit thread_local SavedRegisters fiberscope_last_setjmp;

// Unwinds a stack that the calling thread is on, for which this folder has no means.
class RootFinder {
 public:
  struct Root {
    std::uintptr_t sp = 0;  // Where the outermost frame that it reached begins.
    bool whole = false;
  };
  [[nodiscard]] virtual Root root_of(Worker& worker, const SavedRegisters& from) const noexcept = 0;
  // Whether the frame whose stack pointer is `sp` is one of the few innermost.
  [[nodiscard]] virtual bool is_near_caller(Worker& worker, const SavedRegisters& from,
                                            std::uintptr_t sp) const noexcept = 0;

 protected:
  ~RootFinder() = default;
};
void use_root_finder(const RootFinder& finder) noexcept;

void follow_swap(const Swap& swap, const Landing& landing) noexcept;
// For a routine that saves nothing. `setjmp_is_seen` if fiberscope_last_setjmp can be relied on.
// Returns whether it leaves the stack.
bool follow_jump(const SavedRegisters& from, const Landing& landing, bool setjmp_is_seen) noexcept;

// Tasks by the stack pointer that they were last parked with. It is only a cache.
inline constexpr unsigned kParkedCacheBits = 16;
[[gnu::visibility("hidden")]] extern constinit std::array<Relaxed<Task*>, 1U << kParkedCacheBits>
    parked_cache;

// The parked task that `loaded` certainly resumes, if the cache has it.
[[gnu::always_inline]] inline Task* cached_task(const TaskTable::Parking& loaded) noexcept {
  Task* task = parked_cache[hash_address(loaded.sp, kParkedCacheBits)].get();
  // A task that left from its outermost frame cannot be told from a new one on its stack.
  const bool matches =
      task != nullptr && task->load(std::memory_order_acquire).state() == TaskState::kParked &&
      TaskTable::parking_of(*task).get().is_resumed_by(loaded) && task->holds(loaded.sp) &&
      task->registers.get().sp + Task::kTopMargin < task->stack_high.get();
  return matches ? task : nullptr;
}

[[gnu::always_inline]] inline void note_parking(Task& task,
                                                const TaskTable::Parking& saved) noexcept {
  TaskTable::parking_of(task).set(saved);
  // Other workers read that line.
  Relaxed<Task*>& cached = parked_cache[hash_address(saved.sp, kParkedCacheBits)];
  if (cached.get() != &task) cached.set(&task);
}

// The calls of setjmp that are known to be part of a switch, and not of error handling.
inline constexpr unsigned kSetjmpSiteBits = 8;
[[gnu::visibility(
    "hidden")]] extern constinit std::array<Relaxed<std::uintptr_t>, 1U << kSetjmpSiteBits>
    switching_setjmps;

[[gnu::always_inline]] inline bool is_switching_setjmp(std::uintptr_t pc) noexcept {
  return switching_setjmps[hash_address(pc, kSetjmpSiteBits)].get() == pc;
}

// The worker's task, if `sp` is on its stack and leaving it needs nothing out of the ordinary.
[[gnu::always_inline]] inline Task* plainly_leaving(const Worker* worker,
                                                    std::uintptr_t sp) noexcept {
  Task* task = worker != nullptr ? worker->running() : nullptr;
  if (task == nullptr || !task->holds(sp) || worker->switching.get() || worker->is_waiting() ||
      trace::is_on() || task->has(Task::kSharesStack)) [[unlikely]] {
    return nullptr;
  }
  return task;
}

// Whether a task that was resumed by its stack pointer alone now parks in another record than
// before. It may then be another task, whose frames were copied to the same addresses.
[[gnu::always_inline]] inline bool changes_record(const Task& leaving, const Swap& swap) noexcept {
  return swap.loaded.record == 0 &&
         swap.saved.record != TaskTable::parking_of(leaving).get().record &&
         !leaving.holds(swap.saved.record);
}

// The usual swap, between two tasks that have both been parked at these depths before. It makes no
// call. False if follow_swap() is needed.
[[gnu::always_inline]] inline bool follow_swap_quickly(const Swap& swap) noexcept {
  if (adapters_stood_down.get()) return true;
  Worker* worker = this_worker;
  Task* leaving = plainly_leaving(worker, swap.saved.sp);
  Task* arriving = leaving != nullptr ? cached_task(swap.loaded) : nullptr;
  if (arriving == nullptr || changes_record(*leaving, swap)) [[unlikely]] {
    return false;
  }
  note_parking(*leaving, swap.saved);
  worker->begin_switch_from(*leaving, swap.from);
  worker->departure.set(leaving, swap.from);
  worker->change_task(arriving, TaskState::kParked, 0);
  return true;
}

// The same for a jump whose setjmps are seen, and have both been part of a switch before. False if
// follow_jump() is needed.
[[gnu::always_inline]] inline bool follow_jump_quickly(const SavedRegisters& from,
                                                       const Landing& landing) noexcept {
  Worker* worker = adapters_stood_down.get() ? nullptr : this_worker;
  Task* leaving = plainly_leaving(worker, from.sp);
  Task* arriving = leaving != nullptr ? cached_task({landing.sp, 0}) : nullptr;
  SavedRegisters& saved = fiberscope_last_setjmp;
  if (arriving == nullptr || saved.sp < from.sp || !leaving->holds(saved.sp) ||
      !is_switching_setjmp(saved.pc) || !is_switching_setjmp(landing.pc)) [[unlikely]] {
    return false;
  }
  note_parking(*leaving, {saved.sp, 0});
  worker->begin_switch_from(*leaving, saved);
  saved.sp = 0;
  worker->departure.set(leaving, from);
  worker->change_task(arriving, TaskState::kParked, 0);
  return true;
}

}  // namespace fiberscope
