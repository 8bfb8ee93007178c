#include "signals/pending_signal.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "base/errno_guard.hpp"
#include "scheduler_hooks/registry/worker.hpp"
#include "signals/handler.hpp"

namespace fiberscope::pending_signal {
namespace {

std::array<std::atomic<bool>, NSIG> has_signalfd;

// A signal is on its way for microseconds, unless the listener loses its core just then.
constexpr timespec kOneWait{0, 1'000'000};
constexpr int kMostWaits = 50;

// The C library's sigtimedwait is a cancellation point, and rewrites si_code.
bool take(int signal, siginfo_t& info, const timespec& timeout) noexcept {
  const std::uint64_t set = std::uint64_t{1} << (signal - 1);
  return syscall(SYS_rt_sigtimedwait, &set, &info, &timeout, sizeof set) == signal;
}

}  // namespace

void note_signalfd(int signal) noexcept { has_signalfd[static_cast<std::size_t>(signal)] = true; }

bool may_reach_signalfd(int signal) noexcept {
  return has_signalfd[static_cast<std::size_t>(signal)];
}

void discard_ours() noexcept {
  Worker* worker = this_worker;
  const int signal = handler::signal_number();
  if (worker == nullptr || signal == 0) return;
  const ErrnoGuard errno_guard;
  for (int waits = 0; waits < kMostWaits; ++waits) {
    // One that a worker sends itself is not announced, so there is always one look.
    const bool announced = worker->signal_in_flight.load() != 0;
    siginfo_t info;
    if (take(signal, info, announced ? kOneWait : timespec{})) {
      if (!handler::is_ours(info)) return put_back(info);
      return worker->signal_in_flight.store(0);
    }
    if (!announced) return;
  }
}

void put_back(const siginfo_t& info) noexcept {
  const ErrnoGuard errno_guard;
  // The kernel lets the sender's details through only to the caller's own id. Given a thread's id,
  // the second call still sends to the whole process.
  if (info.si_code == SI_TKILL) {
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), info.si_signo, &info);
  } else {
    syscall(SYS_rt_sigqueueinfo, gettid(), info.si_signo, &info);
  }
}

}  // namespace fiberscope::pending_signal
