// Keeps the profiler's signal out of a worker's waits, many of which any signal cuts short.
//
// The worker calls enter() and then looks for a signal in flight; the listener announces a signal
// and then looks for an open gate. One of them sees the other: either the listener sends nothing,
// or the worker blocks the signal until leave(). Neither waits. Async-signal-safe.
#pragma once

#include <optional>

#include "base/sequence_lock.hpp"
#include "scheduler_hooks/registry/saved_registers.hpp"

namespace fiberscope {

// For the calling thread. Returns whether the signal was blocked before.
bool change_signal_mask(int how, int signal) noexcept;

class WaitGate {
 public:
  class ExitObserver {
   public:
    // Called on the worker, while its registers are still those of the wait.
    virtual void on_exit() const noexcept = 0;

   protected:
    ~ExitObserver() = default;
  };

  // Names one passage through the gate.
  using Ticket = std::uint64_t;

  struct Entry {
    Ticket ticket = 0;
    int blocked_signal = 0;
  };

  // `signal_in_flight` is the signal's number, or zero.
  Entry enter(const SavedRegisters& registers, const std::atomic<int>& signal_in_flight) noexcept;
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

  // Has the worker tell the observer as it leaves. A short call is over before the
  // listener could walk it, and would otherwise never be sampled. False if it has left already.
  bool notify_on_exit(Ticket ticket, const ExitObserver& observer) noexcept;
  // For the worker's own handler: the signal was meant for the wait that is just ending.
  [[nodiscard]] bool delivering() const noexcept { return delivering_.get(); }

 private:
  static constexpr Ticket kOpen = 1;
  static constexpr Ticket kNotify = 2;
  [[nodiscard]] Ticket next_closed() const noexcept {
    return (passage_.load(std::memory_order_relaxed) | kOpen | kNotify) + 1;
  }
  static std::optional<Ticket> if_open(Ticket passages) noexcept {
    return is_open(passages) ? std::optional(passages & ~kNotify) : std::nullopt;
  }
  bool close() noexcept;

  SequenceLock<Ticket> passage_{};
  SharedRegisters registers_;
  Relaxed<const ExitObserver*> observer_;
  Relaxed<int> blocked_signal_;
  Relaxed<bool> delivering_;
};

}  // namespace fiberscope
