// Keeps the profiler's signal and its alternate stack out of the program's sight. A thread that
// blocks the signal and then waits for "any signal" must not be handed it.
#include <sys/signalfd.h>

#include "call_scope.hpp"
#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "signals/blanket_mask.hpp"
#include "signals/handler.hpp"
#include "signals/pending_signal.hpp"

FIBERSCOPE_NEXT(sigaltstack, int(const stack_t*, stack_t*));
FIBERSCOPE_NEXT(signalfd, int(int, const sigset_t*, int));
FIBERSCOPE_NEXT(sigtimedwait, int(const sigset_t*, siginfo_t*, const timespec*));

namespace {

// Ours can only be one that was pending on entry, so starting the timeout again adds no time.
int wait_for_theirs(const sigset_t* set, siginfo_t* out, const timespec* timeout) {
  siginfo_t info{};
  for (;;) {
    const int signal = next_sigtimedwait.get()(set, &info, timeout);
    if (signal < 0) return signal;
    if (!fiberscope::handler::is_ours(info)) {
      if (out != nullptr) *out = info;
      return signal;
    }
  }
}

// Before the call gate opens, since leaving it would unblock the signal again.
void note_if_named(const sigset_t* set) noexcept {
  const int signal = fiberscope::handler::signal_number();
  if (set != nullptr && fiberscope::blanket_mask::names(*set, signal)) {
    fiberscope::blanket_mask::note_named(signal);
  }
}

}  // namespace

extern "C" {

FIBERSCOPE_API int sigaltstack(const stack_t* ss, stack_t* oss) noexcept {
  fiberscope::Worker* worker = fiberscope::this_worker;
  if (worker == nullptr) return next_sigaltstack.get()(ss, oss);
  // For a moment the thread may have no stack that is fit for our signal.
  const int signal = fiberscope::handler::signal_number();
  const bool was_open = signal != 0 && !fiberscope::change_signal_mask(SIG_BLOCK, signal);
  const int result = worker->alternate_stack.exchange(ss, oss);
  if (was_open) fiberscope::change_signal_mask(SIG_UNBLOCK, signal);
  return result;
}

// What is read from the descriptor cannot be filtered, so ours must never be pending.
FIBERSCOPE_API int signalfd(int fd, const sigset_t* mask, int flags) noexcept {
  const int result = next_signalfd.get()(fd, mask, flags);
  // Both, because a library's constructor can get here before the profiler has chosen.
  for (const int signal : {SIGURG, SIGWINCH}) {
    if (result < 0 || sigismember(mask, signal) != 1) continue;
    fiberscope::pending_signal::note_signalfd(signal);
    fiberscope::blanket_mask::note_named(signal);
    if (signal != fiberscope::handler::signal_number()) continue;
    fiberscope::pending_signal::await_quiet();
    fiberscope::pending_signal::discard_ours();
  }
  return result;
}

FIBERSCOPE_API int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
  note_if_named(set);
  const fiberscope::CallScope scope;
  return wait_for_theirs(set, info, timeout);
}

FIBERSCOPE_API int sigwaitinfo(const sigset_t* set, siginfo_t* info) {
  note_if_named(set);
  const fiberscope::CallScope scope;
  return wait_for_theirs(set, info, nullptr);
}

FIBERSCOPE_API int sigwait(const sigset_t* set, int* sig) {
  note_if_named(set);
  const fiberscope::CallScope scope;
  for (;;) {
    const int signal = wait_for_theirs(set, nullptr, nullptr);
    if (signal >= 0) {
      *sig = signal;
      return 0;
    }
    if (errno != EINTR) return errno;
  }
}
}
