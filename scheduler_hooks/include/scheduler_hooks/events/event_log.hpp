// Writes an event to the calling thread's ring. Async-signal-safe.
#pragma once

#include "scheduler_hooks/registry/unknown_stacks.hpp"
#include "scheduler_hooks/registry/worker.hpp"

namespace fiberscope::event_log {

using Kind = LoggedEvent::Kind;

inline constexpr std::size_t kDeepestStack = 256;

// Unwinds the calling thread's stack, for which this folder has no means.
class StackLogger {
 public:
  // Writes how the walk from `from` ended and then its frames, and returns how many words that is.
  // `task` is null for a stack whose bounds are not known.
  virtual std::size_t log_stack(const Task* task, const SavedRegisters& from, EventRing& ring,
                                std::span<std::uint64_t> out) const noexcept = 0;
  // The same for a stack that is made up of `entry` and of the pointers to functions at `address`.
  virtual std::size_t log_code_pointers(std::uintptr_t entry, std::uintptr_t address,
                                        EventRing& ring,
                                        std::span<std::uint64_t> out) const noexcept = 0;

 protected:
  ~StackLogger() = default;
};
[[gnu::visibility("hidden")]] extern constinit std::atomic<const StackLogger*> stack_logger;
// Call it before any event is turned on. The logger must never be destroyed.
inline void use_stack_logger(const StackLogger& logger) noexcept { stack_logger.store(&logger); }

// Set by the listener when the cycle counter cannot be trusted.
[[gnu::visibility("hidden")]] extern constinit Relaxed<bool> stamp_in_ns;

[[gnu::visibility("hidden")]] extern constinit std::atomic<EventRing*> shared_ring;
[[gnu::visibility("hidden")]] extern constinit std::atomic<bool> any_ring;

// Null only when memory has run out.
EventRing* make_ring(std::atomic<EventRing*>& home) noexcept;
// In a forked child, which has no listener.
void reset_after_fork() noexcept;

inline std::uint64_t stamp() noexcept {
  if (!stamp_in_ns.get()) [[likely]] {
    return processor::read_cycles();
  }
  return static_cast<std::uint64_t>(Clock::now().time_since_epoch().count()) |
         LoggedEvent::kStampInNs;
}

inline LoggedTask logged(const Task* task) noexcept {
  return {task, task != nullptr ? task->id.get() : TaskId{}};
}

// `worker` is the calling thread's, or null. fill(event, tail, ring) adds the rest.
template <typename Fill>
bool put(Worker* worker, Kind kind, const Task* task, Fill fill) noexcept {
  std::atomic<EventRing*>& home = worker != nullptr ? worker->events : shared_ring;
  EventRing* ring = home.load(std::memory_order_acquire);
  if (ring == nullptr && (ring = make_ring(home)) == nullptr) return false;
  return ring->put(kind, worker == nullptr, [&](LoggedEvent& event, TailWriter& tail) {
    event.worker = worker != nullptr ? worker->trace_id : 0;
    event.stamp = stamp();
    event.task = logged(task);
    event.other = {};
    event.wait_reason = nullptr;
    fill(event, tail, *ring);
  });
}

// The running task, if `sp` is on its stack. An event is about to name it.
inline Task* task_at(Worker* worker, std::uintptr_t sp) noexcept {
  Task* task = worker != nullptr ? worker->running() : nullptr;
  if (task == nullptr || !unknown_stacks::may_hold(worker->stack_owner(*task), sp)) return nullptr;
  if (!task->has(Task::kInLog)) task->flags.fetch_or(Task::kInLog);
  return task;
}

inline void put_stack(const Task* owner, const SavedRegisters& from, std::size_t depth,
                      TailWriter& tail, EventRing& ring) noexcept {
  tail.block([&](std::uint64_t* out) -> std::size_t {
    const StackLogger* logger = depth != 0 ? stack_logger.load(std::memory_order_acquire) : nullptr;
    return logger != nullptr ? logger->log_stack(owner, from, ring, {out, 1 + depth}) : 0;
  });
}

// An event of the running task's, whose tail begins with a context and a stack. fill(tail) adds
// the rest.
template <typename Fill>
bool put_with_origin(Kind kind, const SavedRegisters& from, bool with_stack, Fill fill) noexcept {
  Worker* worker = this_worker;
  const Task* task = task_at(worker, from.sp);
  return put(worker, kind, task, [&](LoggedEvent&, TailWriter& tail, EventRing& ring) {
    tail.block([&](std::uint64_t* out) {
      return worker != nullptr ? worker->copy_labels(task, out).value_or(0) : 0;
    });
    const Task* owner = task != nullptr ? &worker->stack_owner(*task) : nullptr;
    put_stack(owner, from, with_stack ? kDeepestStack : 0, tail, ring);
    fill(tail);
  });
}

}  // namespace fiberscope::event_log
