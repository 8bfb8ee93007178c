// Tells the listener that a worker is in a wait, and with which registers.
//
// The kernel does not tell a sleeping thread's frame pointer, and asking it anything costs a system
// call. The worker calls enter() and leave(), and the listener the const members.
// Async-signal-safe.
#pragma once

#include <optional>

#include "base/sequence_lock.hpp"
#include "scheduler_hooks/registry/saved_registers.hpp"

namespace fiberscope {

// For the calling thread. Returns whether the signal was blocked before.
bool change_signal_mask(int how, int signal) noexcept;

class WaitGate {
 public:
  // Names one passage through the gate.
  using Ticket = std::uint64_t;

  Ticket enter(const SavedRegisters& registers) noexcept;
  static bool is_open(Ticket passages) noexcept { return (passages & kOpen) != 0; }
  // Has leave() unblock a signal that the caller has blocked since enter().
  void unblock_on_leaving(int signal) noexcept { blocked_signal_.set(signal); }
  // Returns whether it unblocked the signal.
  bool leave() noexcept { return is_open(passages()) && close(); }
  // For after a wait whose entry blocked the signal. A signal handler may have passed through the
  // gate meanwhile and unblocked it, only for the handler's return to put the old mask back.
  void unblock(int signal) noexcept;
  // For a gate left open by a thread that no longer exists.
  void forget() noexcept;

  // The passage in progress, if any.
  [[nodiscard]] std::optional<Ticket> ticket() const noexcept { return if_open(passage_.load()); }
  [[nodiscard]] std::optional<Ticket> ticket_after_reads() const noexcept {
    return if_open(passage_.end_read());
  }
  [[nodiscard]] Ticket passages() const noexcept {
    return passage_.load(std::memory_order_relaxed);
  }
  // Valid if ticket() before it and ticket_after_reads() agree, and while delivering().
  [[nodiscard]] SavedRegisters registers() const noexcept { return registers_.get(); }

  // For the worker's own handler: the signal was meant for the wait that is just ending.
  [[nodiscard]] bool delivering() const noexcept { return delivering_.get(); }

 private:
  static constexpr Ticket kOpen = 1;
  [[nodiscard]] Ticket next_closed() const noexcept { return (passages() | kOpen) + 1; }
  static std::optional<Ticket> if_open(Ticket passages) noexcept {
    return is_open(passages) ? std::optional(passages) : std::nullopt;
  }
  bool close() noexcept;

  SequenceLock<Ticket> passage_{};
  SharedRegisters registers_;
  Relaxed<int> blocked_signal_;
  Relaxed<bool> delivering_;
};

}  // namespace fiberscope
