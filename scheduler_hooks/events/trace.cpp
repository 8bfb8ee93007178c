#include "scheduler_hooks/events/trace.hpp"

#include "scheduler_hooks/events/event_log.hpp"

namespace fiberscope::trace {

using namespace event_log;

constinit Relaxed<std::uint8_t> wanted;

namespace {

bool lacks_name(const Task& task) noexcept {
  return task.origin.get() != Origin::kThread && task.name.get().view().empty();
}

// A task's first wait shows what it was started to do. Some runtimes make a switch of their own
// before its body begins, which only the adapter of Boost.Context can tell.
void put_early_wait(Worker& worker, Task& task, TaskState leave_as, TailWriter& tail,
                    EventRing& ring) noexcept {
  const bool has_stack =
      worker.switching.get() && !task.is_stackless() && !task.has(Task::kSharesStack);
  const bool is_primed = leave_as == TaskState::kPrimed;
  const bool is_wanted = has_stack && !is_primed && lacks_name(task);
  const bool is_last = task.has(Task::kSwitchedOnce) || task.origin.get() == Origin::kHooks;
  task.flags.fetch_or(is_last ? Task::kSwitchedTwice : Task::kSwitchedOnce);
  // A scheduler may free a finished task's stack before it says that the switch is over.
  if (is_wanted)
    put_stack(task.found() ? &task : nullptr, task.registers.get(), kDeepestStack, tail, ring);
}

// Boost keeps what a fiber is to call just above its stack, and so do others that are followed.
void put_code_pointers(Task& task, TailWriter& tail, EventRing& ring) noexcept {
  constexpr std::size_t kMostPointers = 12;
  constexpr std::uintptr_t kSavedRegisters = 256;
  const std::uintptr_t top = task.stack_high.get();
  std::uintptr_t above = task.origin.get() == Origin::kFollowed ? top - kSavedRegisters : 0;
  if (task.has_mark() && task.pointer.get() - top < kSavedRegisters) above = task.pointer.get();
  tail.block([&](std::uint64_t* out) -> std::size_t {
    const StackLogger* logger = stack_logger.load(std::memory_order_acquire);
    if (logger == nullptr || !is_on() || !lacks_name(task)) return 0;
    // A task gets all of its looks or none. With its pointers alone, it would pass for one that
    // never waited.
    if (!ring.kind_budget.take_one(task_table.coarse_time())) {
      task.flags.fetch_or(Task::kSwitchedTwice);
      out[0] = 0;
      return 1;
    }
    return logger->log_code_pointers(task.registers.get().pc, above, ring,
                                     {out, 1 + kMostPointers});
  });
}

void describe_leaver(const Task& left, LoggedEvent& event) noexcept {
  event.other = logged(&left);
  event.wait_reason = left.wait_reason.get();
  event.wait_object = left.wait_object.get();
}

// Apart from log_switch(), so that the usual switch needs no tail and saves no registers for it.
[[gnu::noinline]] void log_early_switch(Worker& worker, const Task* arrived, Task& left,
                                        TaskState leave_as) noexcept {
  put(&worker, Kind::kSwitch, arrived, [&](LoggedEvent& event, TailWriter& tail, EventRing& ring) {
    describe_leaver(left, event);
    put_early_wait(worker, left, leave_as, tail, ring);
  });
}

}  // namespace

void log_switch(Worker& worker, const Task* arrived, Task* left, TaskState leave_as) noexcept {
  if (left != nullptr && !left->has(Task::kSwitchedTwice)) [[unlikely]] {
    return log_early_switch(worker, arrived, *left, leave_as);
  }
  put(&worker, Kind::kSwitch, arrived, [&](LoggedEvent& event, TailWriter&, EventRing&) {
    if (left != nullptr) describe_leaver(*left, event);
  });
}

void log_wake(const Task& task) noexcept {
  put(this_worker, Kind::kWake, &task,
      [](LoggedEvent& event, TailWriter&, EventRing&) { event.other = logged(running_task()); });
}

void log_creation(Task& task, const SavedRegisters& from) noexcept {
  constexpr std::size_t kDepth = 1 + 64;  // The first frame is the hook's own.
  const Task* parent = creator_of(task.origin.get());
  put(this_worker, Kind::kCreation, &task,
      [&](LoggedEvent& event, TailWriter& tail, EventRing& ring) {
        event.other = logged(parent);
        put_code_pointers(task, tail, ring);
        if (parent == nullptr || (wanted.get() & kSpawnStacks) == 0) return;
        put_stack(&this_worker->stack_owner(*parent), from, kDepth, tail, ring);
      });
}

void log_end(const Task& task) noexcept {
  put(this_worker, Kind::kEnd, &task, [&](LoggedEvent&, TailWriter& tail, EventRing&) {
    tail.block([identity = task.identity()](std::uint64_t* out) {
      std::memcpy(out, &identity, sizeof identity);
      return sizeof identity / sizeof *out;
    });
  });
}

}  // namespace fiberscope::trace
