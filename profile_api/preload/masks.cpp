// Sends the program's changes of signal mask through blanket_mask, so that a worker that blocks
// all signals is still sampled.
#include <csignal>

#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "signals/blanket_mask.hpp"

FIBERSCOPE_NEXT(pthread_sigmask, int(int, const sigset_t*, sigset_t*));
FIBERSCOPE_NEXT(sigprocmask, int(int, const sigset_t*, sigset_t*));

extern "C" {

FIBERSCOPE_API int pthread_sigmask(int how, const sigset_t* newmask, sigset_t* oldmask) noexcept {
  return fiberscope::blanket_mask::change(next_pthread_sigmask.get(), how, newmask, oldmask);
}

FIBERSCOPE_API int sigprocmask(int how, const sigset_t* set, sigset_t* oset) noexcept {
  return fiberscope::blanket_mask::change(next_sigprocmask.get(), how, set, oset);
}
}
