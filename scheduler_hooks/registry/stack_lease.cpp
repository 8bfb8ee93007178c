#include "scheduler_hooks/registry/stack_lease.hpp"

#include "base/errno_guard.hpp"
#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

constinit StackLease stack_lease;

void StackLease::wait_out(const Task& task) noexcept {
  // Enough for a warm walk of a thousand frames. A listener that takes longer has lost its core.
  constexpr std::chrono::microseconds kLongestWalk{20};
  if (spin_until(kLongestWalk, [&] { return task_.load() != &task; })) return;
  const ErrnoGuard errno_guard;
  holder_.get()->revoke_walk();
}

}  // namespace fiberscope
