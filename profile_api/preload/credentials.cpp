// The C library repeats a change of user or group on every thread, and aborts if they do not all
// fare alike. A program with one thread may have changed that thread's capabilities alone, so the
// listener is given the same first.
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <functional>

#include "base/errno_guard.hpp"
#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "recorded_process.hpp"

namespace {

using CapabilitySets = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

// setuid may be called from a signal handler, so this neither allocates nor lets one in.
void share_capabilities() noexcept {
  const fiberscope::ErrnoGuard errno_guard;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  CapabilitySets sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return;
  const int secure_bits = prctl(PR_GET_SECUREBITS);
  const int keeps = prctl(PR_GET_KEEPCAPS);
  const auto adopt = [&] {
    if (prctl(PR_GET_SECUREBITS) != secure_bits) {
      prctl(PR_SET_KEEPCAPS, keeps);
      prctl(PR_SET_SECUREBITS, secure_bits);
    }
    // A usual systemd unit forbids capset, and there the two cannot differ.
    CapabilitySets own{};
    syscall(SYS_capget, &header, own.data());
    if (std::memcmp(own.data(), sets.data(), sizeof own) != 0) {
      syscall(SYS_capset, &header, sets.data());
    }
  };
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  fiberscope::recorded_process::on_listener(std::cref(adopt));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define CHANGE(name, parameters, arguments)                            \
  FIBERSCOPE_NEXT(name, int parameters);                               \
  extern "C" FIBERSCOPE_API int wrap_##name parameters __asm__(#name); \
  int wrap_##name parameters {                                         \
    share_capabilities();                                              \
    return next_##name.get() arguments;                                \
  }
// NOLINTEND(bugprone-macro-parentheses)

CHANGE(setuid, (uid_t a), (a))
CHANGE(setgid, (gid_t a), (a))
CHANGE(seteuid, (uid_t a), (a))
CHANGE(setegid, (gid_t a), (a))
CHANGE(setreuid, (uid_t a, uid_t b), (a, b))
CHANGE(setregid, (gid_t a, gid_t b), (a, b))
CHANGE(setresuid, (uid_t a, uid_t b, uid_t c), (a, b, c))
CHANGE(setresgid, (gid_t a, gid_t b, gid_t c), (a, b, c))
CHANGE(setgroups, (size_t a, const gid_t* b), (a, b))
CHANGE(initgroups, (const char* a, gid_t b), (a, b))
