// Keeps a parked task's stack mapped while the listener reads it in place.
//
// The listener calls acquire(), checks that the task has not changed, walks, and calls release().
// Whoever ends that task meanwhile waits a few microseconds, and then revokes the walk instead of
// waiting longer. Async-signal-safe.
#pragma once

#include "scheduler_hooks/registry/task.hpp"

namespace fiberscope {

class alignas(64) StackLease {
 public:
  class Holder {
   public:
    // When this returns, the listener executes no further read of its current walk.
    virtual void revoke_walk() const noexcept = 0;

   protected:
    ~Holder() = default;
  };

  // Store, then load the task's word, against TaskTable::end()'s store and then load of the lease.
  void acquire(const Task& task, const Holder& holder) noexcept {
    holder_.set(&holder);
    task_.store(&task);
  }
  void release() noexcept { task_.store(nullptr, std::memory_order_release); }

  // For whoever ends the task. On return its stack may be freed.
  void wait_out(const Task& task) noexcept;

 private:
  std::atomic<const Task*> task_{};
  Relaxed<const Holder*> holder_;  // Published by `task_`.
};

[[gnu::visibility("hidden")]] extern constinit StackLease stack_lease;

}  // namespace fiberscope
