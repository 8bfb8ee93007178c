// Keeps a parked task's stack mapped while the listener reads it in place.
//
// The listener calls acquire(), checks that the task has not changed, walks, and calls release().
// Whoever ends that task meanwhile waits a few microseconds, and then revokes the walk instead of
// waiting longer. Async-signal-safe.
#pragma once

#include "scheduler_hooks/task.hpp"

namespace fiberscope {

class alignas(64) StackLease {
 public:
  // When this returns, the listener executes no further read of its current walk.
  using Revoke = void (*)() noexcept;
  void set_revoke(Revoke revoke) noexcept { revoke_.store(revoke); }

  // Store, then load the task's word, against TaskTable::end()'s store and then load of the lease.
  void acquire(const Task& task) noexcept { task_.store(&task); }
  void release() noexcept { task_.store(nullptr, std::memory_order_release); }

  void wait_out(const Task& task) noexcept;

 private:
  std::atomic<const Task*> task_{};
  std::atomic<Revoke> revoke_{};
};

[[gnu::visibility("hidden")]] extern constinit StackLease stack_lease;

}  // namespace fiberscope
