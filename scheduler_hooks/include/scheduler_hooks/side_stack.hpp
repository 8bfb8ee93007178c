// Runs work that needs more stack than a fiber may have left. Async-signal-safe.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <span>

#include "scheduler_hooks/processor.hpp"
#include "scheduler_hooks/registry/worker.hpp"

namespace fiberscope {

// Tells the listener that the calling thread does the profiler's work on another stack, from which
// no walk need lead back to its task. Every signal must be blocked meanwhile.
class OffTaskStack {
 public:
  OffTaskStack() noexcept {
    if (marked_ != nullptr) marked_->is_off_task_stack.set(true);
  }
  OffTaskStack(const OffTaskStack&) = delete;
  OffTaskStack& operator=(const OffTaskStack&) = delete;
  ~OffTaskStack() {
    if (marked_ != nullptr) marked_->is_off_task_stack.set(false);
  }

 private:
  Worker* marked_ =
      this_worker != nullptr && !this_worker->is_off_task_stack.get() ? this_worker : nullptr;
};

template <typename Work>
[[gnu::always_inline]] inline void on_side_stack(std::span<std::byte> stack, Work work) noexcept {
  // No handler may see the thread off its stack. The kernel would take an alternate stack that is
  // in use for a free one, and a collector that stops threads by signal would scan the wrong
  // memory. The bare call also blocks the C library's own signals.
  std::uint64_t mask = UINT64_MAX;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask);
  {
    const OffTaskStack off_task_stack;
    processor::fiberscope_call_on_stack(
        &work, [](void* raw) { (*static_cast<Work*>(raw))(); }, stack.data() + stack.size());
  }
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
}

}  // namespace fiberscope
