// Keeps the profiler's signal open in a worker that blocks all signals, or nearly all.
//
// Such a *blanket* mask says nothing about any one signal. The kernel is given it without ours, and
// the program is shown it with ours: the signal is then *kept open*. That state is read off the
// kernel's mask, so it survives whatever saves and restores masks: the return from a handler,
// siglongjmp, swapcontext and fork.
//
// A program that names the signal has a use for it, and from then on gets the masks it asks for.
//
// The preload library's wrappers and the signal handlers call this, each for its own thread. All of
// it is async-signal-safe and leaves errno alone.
#pragma once

#include <ucontext.h>

#include <csignal>

namespace fiberscope::blanket_mask {

// Turns this on, for good. The profiler's handler must be installed for `signal` already.
void enable(int signal) noexcept;
// Whether any thread has ever kept this signal open.
bool was_ever_kept_open(int signal) noexcept;

// Stands in for pthread_sigmask or sigprocmask, which is `real`, and returns what that returns.
using MaskFunction = int (*)(int, const sigset_t*, sigset_t*);
int change(MaskFunction real, int how, const sigset_t* set, sigset_t* before) noexcept;

// For a thread that has just started, with a mask that it may have inherited.
void adopt_inherited() noexcept;

// Whether `set` has the signal in it, other than as one of a blanket.
bool names(const sigset_t& set, int signal) noexcept;
// The program handles the signal, waits for it or blocks it by name. The calling thread stops
// keeping it open at once, and each other thread when it is next sampled or changes its mask.
void note_named(int signal) noexcept;

// For a handler, with a signal that the program was sent. If the interrupted code believes the
// signal blocked, this blocks it there and makes it pending again, and returns true.
bool hand_back(const siginfo_t& info, ucontext_t& interrupted) noexcept;
// For a handler, with a signal of the profiler's: stops keeping it open if it has been named.
void close_if_named(int signal, ucontext_t& interrupted) noexcept;

// Blocks the signal if it is kept open, so that one which the program is sent cannot cut a wait
// short. Returns the signal for the caller to unblock, or zero.
int close_for_wait() noexcept;

// While one lives, the kernel has the mask that the program asked for, for a new thread or program
// to inherit. It writes to no memory but its own, so the child of a vfork may use it.
class AskedMaskScope {
 public:
  AskedMaskScope() noexcept;
  AskedMaskScope(const AskedMaskScope&) = delete;
  AskedMaskScope& operator=(const AskedMaskScope&) = delete;
  ~AskedMaskScope();

 private:
  int closed_ = 0;
};

}  // namespace fiberscope::blanket_mask
