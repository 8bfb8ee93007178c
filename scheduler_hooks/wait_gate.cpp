#include "scheduler_hooks/wait_gate.hpp"

#include <csignal>

#include "scheduler_hooks/errno_guard.hpp"

namespace fiberscope {

[[gnu::noinline]] bool change_signal_mask(int how, int signal) noexcept {
  sigset_t set;
  sigset_t before;
  sigemptyset(&set);
  sigaddset(&set, signal);
  pthread_sigmask(how, &set, &before);
  return sigismember(&before, signal) == 1;
}

WaitGate::Entry WaitGate::enter(const SavedContext& context,
                                const std::atomic<int>& signal_in_flight) noexcept {
  leave();
  context_.set(context);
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
  const bool asked_to_ring = (passage_.exchange(next_closed()) & kRing) != 0;
  // Keeps the next context, and the stack's next contents, behind the closing. The exchange alone
  // does so only on x86-64. Pairs with the listener's fence before its second look at the ticket.
  release_fence();
  const int blocked = blocked_signal_.get();
  if (!asked_to_ring && blocked == 0) return false;
  const ErrnoGuard errno_guard;
  blocked_signal_.set(0);
  delivering_.set(true);
  if (asked_to_ring) ring_.get()();
  if (blocked != 0) change_signal_mask(SIG_UNBLOCK, blocked);
  delivering_.set(false);
  return blocked != 0;
}

void WaitGate::forget() noexcept {
  passage_.store(next_closed());
  release_fence();
  blocked_signal_.set(0);
  delivering_.set(false);
}

bool WaitGate::ring_on_leaving(Ticket ticket, Ring ring) noexcept {
  ring_.set(ring);
  Ticket seen = ticket;
  return passage_.compare_exchange_strong(seen, ticket | kRing) || seen == (ticket | kRing);
}

}  // namespace fiberscope
