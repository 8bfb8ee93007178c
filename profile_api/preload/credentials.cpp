// The C library repeats a change of user or group on every thread, and aborts if they do not all
// fare alike. A program with one thread may have changed that thread's capabilities alone, so the
// listener is given the same first.
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/errno_guard.hpp"
#include "fiberscope/hooks.h"
#include "next_function.hpp"
#include "recorded_process.hpp"

namespace {

void share_capabilities() noexcept {
  const fiberscope::ErrnoGuard errno_guard;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return;
  const int secure_bits = prctl(PR_GET_SECUREBITS);
  const int keeps = prctl(PR_GET_KEEPCAPS);
  fiberscope::recorded_process::on_listener([&] {
    if (prctl(PR_GET_SECUREBITS) != secure_bits) {
      prctl(PR_SET_KEEPCAPS, keeps);
      prctl(PR_SET_SECUREBITS, secure_bits);
    }
    syscall(SYS_capset, &header, sets.data());
  });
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
