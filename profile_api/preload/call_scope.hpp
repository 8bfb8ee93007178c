// Holds the worker's call gate open around a library call that may block, so that the profiler's
// signal cannot cut the call short. Async-signal-safe.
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

  // For a call that replaces the signal mask: `mask`, or a copy that keeps ours out. The copy
  // lasts until the end of the expression.
  const sigset_t* guard_mask(const sigset_t* mask, sigset_t&& room = {}) const noexcept;

 private:
  Worker* worker_;
  WaitGate::Entry entry_;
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
