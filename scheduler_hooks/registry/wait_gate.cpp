#include "scheduler_hooks/registry/wait_gate.hpp"

#include <csignal>

#include "base/errno_guard.hpp"

namespace fiberscope {

[[gnu::noinline]] bool change_signal_mask(int how, int signal) noexcept {
  sigset_t set;
  sigset_t before;
  sigemptyset(&set);
  sigaddset(&set, signal);
  pthread_sigmask(how, &set, &before);
  return sigismember(&before, signal) == 1;
}

WaitGate::Ticket WaitGate::enter(const SavedRegisters& registers) noexcept {
  leave();
  registers_.set(registers);
  const Ticket ticket = passages() | kOpen;
  passage_.end_write(ticket);
  return ticket;
}

void WaitGate::unblock(int signal) noexcept {
  blocked_signal_.set(0);
  change_signal_mask(SIG_UNBLOCK, signal);
}

bool WaitGate::close() noexcept {
  // Keeps the next context, and the stack's next contents, behind the closing.
  passage_.begin_write(next_closed());
  const int blocked = blocked_signal_.get();
  if (blocked == 0) return false;
  const ErrnoGuard errno_guard;
  blocked_signal_.set(0);
  delivering_.set(true);
  change_signal_mask(SIG_UNBLOCK, blocked);
  delivering_.set(false);
  return true;
}

void WaitGate::forget() noexcept {
  passage_.begin_write(next_closed());
  blocked_signal_.set(0);
  delivering_.set(false);
}

}  // namespace fiberscope
