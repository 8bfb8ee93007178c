// Holds the worker's call gate open around a library call that may block, so that the listener
// can walk the sleeping stack. Async-signal-safe.
#pragma once

#include <csignal>

#include "scheduler_hooks/registry/worker.hpp"

namespace fiberscope {

class CallScope {
 public:
  // Construct it in the wrapper's own body: the sleeping stack is walked from that frame.
  CallScope() noexcept;
  CallScope(const CallScope&) = delete;
  CallScope& operator=(const CallScope&) = delete;
  ~CallScope();

  // For a call that replaces the signal mask, and so would let in a signal of ours that the thread
  // had blocked: `mask`, or a copy that keeps it out. The copy lasts until the end of the
  // expression.
  static const sigset_t* guard_mask(const sigset_t* mask, sigset_t&& room = {}) noexcept;

 private:
  Worker* worker_;
  WaitGate::Ticket ticket_ = 0;
  int blocked_signal_ = 0;
};

// An event loop's poll is a turn of its own, between those of its callbacks.
class PollScope {
 public:
  PollScope() noexcept { end_turn(); }
  PollScope(const PollScope&) = delete;
  PollScope& operator=(const PollScope&) = delete;
  ~PollScope() { end_turn(); }

 private:
  static void end_turn() noexcept;
};

}  // namespace fiberscope
