#include "scheduler_hooks/stack_lease.hpp"

#include "scheduler_hooks/errno_guard.hpp"
#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

constinit StackLease stack_lease;

void StackLease::wait_out(const Task& task) noexcept {
  constexpr std::chrono::microseconds kLongestWalk{20};
  if (spin_until(kLongestWalk, [&] { return task_.load() != &task; })) return;
  const ErrnoGuard errno_guard;
  if (const Revoke revoke = revoke_.load()) revoke();
}

}  // namespace fiberscope
