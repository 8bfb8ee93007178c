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

}  // namespace

void note_signalfd(int signal) noexcept { has_signalfd[static_cast<std::size_t>(signal)] = true; }

bool may_reach_signalfd(int signal) noexcept {
  return has_signalfd[static_cast<std::size_t>(signal)];
}

void await_quiet() noexcept {
  // The listener takes a tick to notice, unless it has lost its core or is dozing.
  constexpr timespec kOneWait{0, 1'000'000};
  constexpr int kMostWaits = 60;
  const ErrnoGuard errno_guard;
  const Worker* worker = this_worker;
  for (int waits = 0; waits < kMostWaits && worker != nullptr && worker->signal_sources.load() != 0;
       ++waits) {
    syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &kOneWait, nullptr);
  }
}

void discard_ours() noexcept {
  const int signal = handler::signal_number();
  if (signal == 0) return;
  const ErrnoGuard errno_guard;
  // The C library's sigtimedwait is a cancellation point, and rewrites si_code.
  const std::uint64_t set = std::uint64_t{1} << (signal - 1);
  const timespec no_time{};
  siginfo_t info;
  while (syscall(SYS_rt_sigtimedwait, &set, &info, &no_time, sizeof set) == signal) {
    if (!handler::is_ours(info)) return put_back(info);
  }
}

void prepare_for_exec() noexcept {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  // A child of vfork has its parent's worker, and gets none of that one's signals.
  Worker* worker = this_worker;
  if (worker != nullptr && handler::signal_number() != 0 && worker->tid.get() == gettid() &&
      sigismember(&mask, handler::signal_number()) == 1) {
    worker->is_about_to_exec.store(true);
    await_quiet();
  }
  discard_ours();
}

void note_failed_exec() noexcept {
  if (this_worker != nullptr) this_worker->is_about_to_exec.store(false);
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
