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

WaitGate::Entry WaitGate::enter(const SavedRegisters& registers,
                                const std::atomic<int>& signal_in_flight) noexcept {
  leave();
  registers_.set(registers);
  const Ticket ticket = passage_.load(std::memory_order_relaxed) | kOpen;
  passage_.store(ticket);
  const int signal = signal_in_flight.load();
  if (signal == 0 || change_signal_mask(SIG_BLOCK, signal)) return {ticket, 0};
  blocked_signal_.set(signal);
  return {ticket, signal};
}

void WaitGate::unblock(int signal) noexcept {
  blocked_signal_.set(0);
  change_signal_mask(SIG_UNBLOCK, signal);
}

bool WaitGate::close() noexcept {
  const Ticket closed = next_closed();
  const bool must_notify = (passage_.exchange(closed) & kNotify) != 0;
  // Keeps the next context, and the stack's next contents, behind the closing. The exchange alone
  // does so only on x86-64.
  passage_.begin_write(closed);
  const int blocked = blocked_signal_.get();
  if (!must_notify && blocked == 0) return false;
  const ErrnoGuard errno_guard;
  blocked_signal_.set(0);
  delivering_.set(true);
  if (must_notify) observer_.get()->on_exit();
  if (blocked != 0) change_signal_mask(SIG_UNBLOCK, blocked);
  delivering_.set(false);
  return blocked != 0;
}

void WaitGate::forget() noexcept {
  passage_.begin_write(next_closed());
  blocked_signal_.set(0);
  delivering_.set(false);
}

bool WaitGate::notify_on_exit(Ticket ticket, const ExitObserver& observer) noexcept {
  observer_.set(&observer);
  Ticket seen = ticket;
  return passage_.compare_exchange_strong(seen, ticket | kNotify) || seen == (ticket | kNotify);
}

}  // namespace fiberscope
