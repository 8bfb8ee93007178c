// Runs work that needs more stack than a fiber may have left. Async-signal-safe.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <span>

#include "scheduler_hooks/processor.hpp"

namespace fiberscope {

template <typename Work>
[[gnu::always_inline]] inline void on_side_stack(std::span<std::byte> stack, Work work) noexcept {
  // No handler may see the thread off its stack. The kernel would take an alternate stack that is
  // in use for a free one, and a collector that stops threads by signal would scan the wrong
  // memory. The bare call also blocks the C library's own signals.
  std::uint64_t mask = UINT64_MAX;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &mask, sizeof mask);
  processor::fiberscope_call_on_stack(
      &work, [](void* raw) { (*static_cast<Work*>(raw))(); }, stack.data() + stack.size());
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
}

}  // namespace fiberscope
