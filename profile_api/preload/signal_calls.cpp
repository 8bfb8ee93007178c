// Keeps the profiler's signal and its alternate stack out of the program's sight. A thread that
// blocks the signal and then waits for "any signal" must not be handed it.
#include "call_scope.hpp"
#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "signals/handler.hpp"

FIBERSCOPE_NEXT(sigaltstack, int(const stack_t*, stack_t*));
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
    if (fiberscope::Worker* worker = fiberscope::this_worker) worker->signal_in_flight.store(0);
  }
}

}  // namespace

extern "C" {

FIBERSCOPE_API int sigaltstack(const stack_t* ss, stack_t* oss) noexcept {
  fiberscope::Worker* worker = fiberscope::this_worker;
  if (worker == nullptr) return next_sigaltstack.get()(ss, oss);
  // For a moment the thread may have no stack that is fit for our signal.
  const fiberscope::CallScope scope;
  return worker->alternate_stack.exchange(ss, oss);
}

FIBERSCOPE_API int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
  const fiberscope::CallScope scope;
  return wait_for_theirs(set, info, timeout);
}

FIBERSCOPE_API int sigwaitinfo(const sigset_t* set, siginfo_t* info) {
  const fiberscope::CallScope scope;
  return wait_for_theirs(set, info, nullptr);
}

FIBERSCOPE_API int sigwait(const sigset_t* set, int* sig) {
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
