#include "scheduler_hooks/adapters/followed_switches.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "base/errno_guard.hpp"
#include "scheduler_hooks/adapters/stack_index.hpp"
#include "scheduler_hooks/registry/shared_stacks.hpp"
#include "scheduler_hooks/registry/unknown_stacks.hpp"

namespace fiberscope {

extern "C" {
constinit thread_local SavedRegisters fiberscope_last_setjmp;
}
constinit std::array<Relaxed<Task*>, 1U << kParkedCacheBits> parked_cache;
constinit std::array<Relaxed<std::uintptr_t>, 1U << kSetjmpSiteBits> switching_setjmps;

namespace {

using Parking = TaskTable::Parking;

// A new stack is taken to have this much, and so to cover any other that ends within it.
constexpr std::uintptr_t kSmallestStack = 1024;
// A stack pointer this little below what is known of a stack is on it. Further down it may be on
// the next stack, and the frames have to be walked to tell.
constexpr std::uintptr_t kTrustedGrowth = 4096;
// Where even that cannot tell, a stack is believed to be as large as a thread's usually is.
constexpr std::uintptr_t kUsualLargestStack = std::uintptr_t{8} << 20;
// How far apart two routines may have the stack pointer of one context, and how far a root may lie
// below the entry.
constexpr std::uintptr_t kSlack = 256;

constinit std::atomic<const RootFinder*> root_finder;

bool is_near(std::uintptr_t a, std::uintptr_t b) noexcept { return a - b + kSlack <= 2 * kSlack; }

Task* create_task(TaskId id, std::uintptr_t entry_sp, std::uintptr_t entry, std::uintptr_t record,
                  bool was_seen_to_start) noexcept {
  const std::uintptr_t high = entry_sp + Task::kTopMargin;
  const TaskIdentity identity{
      .id = id, .pointer = record != 0 ? record : entry_sp, .origin = Origin::kFollowed};
  const TaskStack stack{high - kSmallestStack, high, entry_sp - 1};
  const bool shared = record != 0 && shared_stacks::is_shared(high);
  // First, so that the trace has the old task's end before the new one's beginning.
  if (!shared) stack_index::evict(stack.low + Task::kTopMargin + 1, high + 1);
  Task* task = was_seen_to_start ? spawn_task(identity, stack, entry)
                                 : task_table.create(identity, stack, entry);
  if (task == nullptr) return nullptr;
  TaskTable::parking_of(*task).set({0, record});
  if (shared) {
    shared_stacks::lodge(*task, record);
  } else if (!stack_index::add(*task)) {
    task_table.end(*task);
    return nullptr;
  }
  return task;
}

// The stack that the calling thread is on: a task's, or else one that begins at `root_sp`.
struct Whereabouts {
  Task* task = nullptr;
  std::uintptr_t root_sp = 0;
};

Whereabouts find_own_stack(Worker& worker, const SavedRegisters& from) noexcept {
  Task* current = worker.running();
  if (current != nullptr && current->holds(from.sp)) return {current};
  const bool may_have_grown = current != nullptr && current->has_estimated_stack() &&
                              from.sp < current->stack().low &&
                              is_trackable_size(current->stack_high.get() - from.sp);
  const bool may_be_elsewhere = !may_have_grown || unknown_stacks::any_met.get();
  if (Task* holder = may_be_elsewhere ? task_really_holding(worker, from.sp) : nullptr) {
    return {holder};
  }
  if (may_have_grown && current->stack().low - from.sp <= kTrustedGrowth) return {current};

  const RootFinder* finder = root_finder.load();
  const auto root = finder != nullptr ? finder->root_of(worker, from) : RootFinder::Root{from.sp};
  if (may_have_grown) {
    const bool reached = root.sp + kSlack >= current->stack().low;
    const bool is_close = current->stack_high.get() - from.sp <= kUsualLargestStack;
    if (reached || (!root.whole && is_close && !may_be_elsewhere)) return {current};
  }
  return {task_really_holding(worker, root.sp), root.sp};
}

// Makes the task whose stack the thread is on the worker's current one, and returns it.
Task* catch_up(Worker& worker, const Whereabouts& here, std::uintptr_t sp) noexcept {
  Task* task = here.task;
  if (task == nullptr) {
    task = create_task(unknown_stacks::take_id(here.root_sp), here.root_sp, 0, 0, false);
  }
  if (task != nullptr) task->extend_down_to(sp);
  if (task == nullptr || task != worker.running()) {
    unknown_stacks::any_met.set(true);
    worker.switching.set(false);
    worker.end_switch(task);
    // It is about to park where it can be seen.
    if (task != nullptr && task->found()) task->flags.fetch_and(0xff ^ Task::kFramesUnknown);
  }
  return task;
}

// A thread's own stack can be resumed by another thread.
Task* root_holding(std::uintptr_t sp) noexcept {
  for (Worker* worker = first_worker(); worker != nullptr; worker = worker->next) {
    Task* root = __atomic_load_n(&worker->root, __ATOMIC_RELAXED);
    if (root != nullptr && root->holds(sp)) return root;
  }
  return nullptr;
}

// The parked task that holds `sp` and that accept(task) is true of.
template <typename Accept>
Task* find_parked(const Worker& worker, std::uintptr_t sp, Accept accept) noexcept {
  const auto fits = [&](const Task* task) {
    if (task == nullptr || task == worker.running()) return false;
    const bool is_below_entry = !task->has_estimated_stack() || sp <= task->stack().entry_sp;
    // One that was left unseen has no context to compare with.
    return task->registers.get().sp == 0 ? is_below_entry : accept(*task);
  };
  Task* holder = task_really_holding(worker, sp);
  if (fits(holder)) return holder;
  Task* root = root_holding(sp);
  return fits(root) ? root : nullptr;
}

// A task that was taken for ended is resumed, so its runtime copies stacks.
Task* revive(const Worker& worker, const shared_stacks::Displaced& old) noexcept {
  shared_stacks::note_shared(old.stack.high);
  Task* occupant = task_holding(worker, old.stack.entry_sp);
  if (occupant != nullptr && occupant->stack_high.get() == old.stack.high) {
    stack_index::remove(*occupant);
    shared_stacks::lodge(*occupant, TaskTable::parking_of(*occupant).get().record);
  }
  Task* task = create_task(old.id, old.stack.entry_sp + 1, 0, old.parking.record, false);
  if (task != nullptr) task->extend_down_to(old.stack.low);
  return task;
}

Task* target_of_swap(const Worker& worker, const Parking& loaded, const Landing& landing) noexcept {
  const auto goes_on_here = [&](const Task& task) {
    const SavedRegisters context = task.registers.get();
    if (TaskTable::parking_of(task).get().sp == loaded.sp) {
      return !landing.pc_is_return || context.pc == landing.pc ||
             context.sp + Task::kTopMargin < task.stack_high.get();
    }
    // Another kind of routine may have saved it.
    return !task.has_estimated_stack() && is_near(context.sp, landing.sp);
  };
  if (Task* lodger = shared_stacks::lodged_in(loaded.record)) {
    if (goes_on_here(*lodger)) return lodger;
  } else {
    Task* parked = find_parked(worker, loaded.sp, goes_on_here);
    if (parked != nullptr && TaskTable::parking_of(*parked).get().is_resumed_by(loaded)) {
      return parked;
    }
    // Either the program has moved its context to another record, or this is another task.
    const auto old = shared_stacks::recall_by_record(loaded.record);
    if (old && old->parking == loaded && landing.sp <= old->stack.entry_sp) {
      return revive(worker, *old);
    }
    if (parked != nullptr) return parked;
  }
  Task* task = create_task({}, landing.sp, landing.pc, loaded.record, true);
  if (task != nullptr) TaskTable::parking_of(*task).set(loaded);
  return task;
}

// Whether the leaving task turns out to be an older one, which was parked at the very stack pointer
// that this one was resumed by and has the record that it now parks in.
bool is_displaced_task(const Task& leaving, const Swap& swap) noexcept {
  // About what a routine saves, and so how far below its entry a new task's stack pointer is.
  constexpr std::uintptr_t kFirstContext = processor::kCallPushesReturnAddress ? 80 : 192;
  const auto old = changes_record(leaving, swap)
                       ? shared_stacks::recall_by_record(swap.saved.record)
                       : std::nullopt;
  // One that left from its outermost frame looks like a new task on a stack from a pool.
  return old && old->id != leaving.id.get() &&
         old->parking.sp + kFirstContext < old->stack.entry_sp &&
         old->parking.sp == TaskTable::parking_of(leaving).get().sp;
}

constinit Relaxed<bool> any_switching_setjmp;
// The last call of setjmp that was taken for error handling, so that its task was ended.
constinit Relaxed<std::uintptr_t> doubted_setjmp;

void note_switching_setjmp(std::uintptr_t pc) noexcept {
  if (is_switching_setjmp(pc)) return;
  switching_setjmps[hash_address(pc, kSetjmpSiteBits)].set(pc);
  any_switching_setjmp.set(true);
}

// The setjmp that the leaving task can be resumed at. One with none has finished.
std::optional<SavedRegisters> resumption_point(Worker& worker, const Task& task,
                                               const SavedRegisters& from) noexcept {
  // A scheduler saves a few frames before it jumps, and as a rule they are small. A call further up
  // may as well be a handler for errors around the whole task.
  constexpr std::uintptr_t kCloseBy = 512;
  const SavedRegisters saved = fiberscope_last_setjmp;
  if (saved.sp < from.sp || !task.holds(saved.sp)) return std::nullopt;
  const RootFinder* finder = root_finder.load();
  if (is_switching_setjmp(saved.pc) || saved.sp - from.sp <= kCloseBy ||
      (finder != nullptr && finder->is_near_caller(worker, from, saved.sp))) {
    note_switching_setjmp(saved.pc);
    return saved;
  }
  if (!any_switching_setjmp.get()) return saved;
  doubted_setjmp.set(saved.pc);
  return std::nullopt;
}

bool is_on_alternate_stack(std::uintptr_t sp) noexcept {
  stack_t stack{};
  return syscall(SYS_sigaltstack, nullptr, &stack) == 0 &&
         sp - reinterpret_cast<std::uintptr_t>(stack.ss_sp) < stack.ss_size;
}

// Null if another adapter is in the middle of this very switch, or none is wanted.
Worker* worker_to_follow(const SavedRegisters& from) noexcept {
  Worker* worker = adapters_stood_down.get() ? nullptr : this_worker;
  if (worker == nullptr || !worker->switching.get()) return worker;
  const Task* task = worker->running();
  return task == nullptr || task->registers.get().sp - from.sp < kSmallestStack ? nullptr : worker;
}

void change_over(Worker& worker, Task* leaving, const SavedRegisters& from,
                 Task* arriving) noexcept {
  fiberscope_last_setjmp.sp = 0;
  worker.departure.set(leaving, from);
  worker.end_switch(arriving);
}

}  // namespace

void use_root_finder(const RootFinder& finder) noexcept { root_finder.store(&finder); }

void follow_swap(const Swap& swap, const Landing& landing) noexcept {
  Worker* worker = worker_to_follow(swap.from);
  if (worker == nullptr) return;
  const ErrnoGuard errno_guard;
  // A handler's frames stay on the alternate stack, where no task can be walked from.
  const bool in_handler = worker->alternate_stack.holds(swap.from.sp);
  Task* leaving = in_handler ? worker->running()
                             : catch_up(*worker, find_own_stack(*worker, swap.from), swap.from.sp);
  const bool shares_unseen = leaving != nullptr && is_displaced_task(*leaving, swap);
  if (leaving != nullptr) {
    if (!in_handler) leaving->extend_down_to(swap.saved.sp);
    const std::uintptr_t old_record = TaskTable::parking_of(*leaving).get().record;
    if (leaving->has(Task::kSharesStack) && old_record != swap.saved.record) {
      shared_stacks::lodge(*leaving, swap.saved.record);
    }
    note_parking(*leaving, swap.saved);
  }
  // A task may be switched to itself, through a record that is only now being written.
  if (swap.saved.record != 0 && swap.saved.record == swap.loaded.record) return;
  worker->begin_switch(in_handler ? SavedRegisters{} : swap.from);
  Task* arriving = cached_task(swap.loaded);
  if (arriving == nullptr) arriving = target_of_swap(*worker, swap.loaded, landing);
  change_over(*worker, leaving, swap.from, arriving);
  if (shares_unseen) {
    refuse_layout("scheduler",
                  "its tasks share a stack, and a switch does not show whose turn it is");
  }
}

bool follow_jump(const SavedRegisters& from, const Landing& landing, bool setjmp_is_seen) noexcept {
  Worker* worker = worker_to_follow(from);
  if (worker == nullptr) return false;
  // A handler may be jumping out of a wait.
  worker->call.leave();
  Task* arriving = cached_task({landing.sp, 0});
  Task* leaving = worker->running();
  const auto is_own = [&](const Task* task, std::uintptr_t high) {
    return (task != nullptr && task->holds(landing.sp)) ||
           (landing.sp >= from.sp && landing.sp <= high);
  };
  // Most jumps only handle an error, and stay on their stack.
  const bool trusted =
      leaving != nullptr && leaving->has_estimated_stack() && !unknown_stacks::any_met.get() &&
      leaving->stack_high.get() - from.sp <= kTrustedGrowth + leaving->stack_size.get();
  if (arriving == nullptr && leaving != nullptr && (trusted || leaving->holds(from.sp)) &&
      is_own(leaving, leaving->stack_high.get())) {
    return false;
  }

  const ErrnoGuard errno_guard;
  const auto has_that_frame = [&](const Task& task) {
    const SavedRegisters context = task.registers.get();
    if (landing.sp == context.sp && landing.pc == context.pc) return true;
    return landing.sp >= context.sp &&
           (!task.has_estimated_stack() || landing.sp <= task.stack().entry_sp);
  };
  if (arriving == nullptr) arriving = find_parked(*worker, landing.sp, has_that_frame);
  const bool in_handler =
      (leaving == nullptr || !leaving->holds(from.sp)) && is_on_alternate_stack(from.sp);
  if (in_handler && arriving == nullptr) return false;
  if (!in_handler) {
    const Whereabouts here = find_own_stack(*worker, from);
    const std::uintptr_t high = here.task != nullptr ? here.task->stack_high.get() : here.root_sp;
    if ((arriving == nullptr || arriving == here.task) && is_own(here.task, high)) {
      if (here.task != nullptr) here.task->extend_down_to(from.sp);
      return false;
    }
    leaving = catch_up(*worker, here, from.sp);
  }

  const auto resumable = leaving != nullptr && setjmp_is_seen
                             ? resumption_point(*worker, *leaving, from)
                             : std::nullopt;
  if (leaving != nullptr) note_parking(*leaving, {resumable ? resumable->sp : 0, 0});
  worker->begin_switch(resumable.value_or(in_handler ? SavedRegisters{} : from));
  if (arriving == nullptr) {
    if (landing.pc != 0 && landing.pc == doubted_setjmp.get()) note_switching_setjmp(landing.pc);
    arriving = create_task({}, landing.sp, landing.pc, 0, true);
  } else if (landing.pc == arriving->registers.get().pc) {
    note_switching_setjmp(landing.pc);
  }
  // Only a running task's stack can have been entered afresh, and then it is ended already.
  const bool has_finished = setjmp_is_seen && !resumable && !in_handler && leaving != nullptr &&
                            leaving == worker->running() && leaving->found();
  if (has_finished) end_found_task(*leaving);
  change_over(*worker, leaving, from, arriving);
  return true;
}

}  // namespace fiberscope
