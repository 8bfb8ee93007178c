#include "signals/listener_thread.hpp"

#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <system_error>

#include "recording/events.hpp"
#include "scheduler_hooks/own_work.hpp"
#include "signals/confinement.hpp"
#include "signals/worker/thread_probe.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace fiberscope {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local bool starting = false;
[[gnu::tls_model("initial-exec")]] constinit thread_local bool listening = false;

std::atomic<int> own_threads;

// Since Linux 6.12 a thread that asks for a short time slice preempts others when it wakes, at no
// gain in its share of the processor. Older kernels ignore the request.
void ask_for_prompt_wakeups() noexcept {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  // A usual systemd unit forbids the second call, on pain of death.
  if (!confinement::is_under_seccomp() &&
      syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
      attributes.policy == SCHED_OTHER) {
    attributes.runtime_ns = 100'000;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
  }
  prctl(PR_SET_TIMERSLACK, 1);
}

// Then the program can neither close our files nor find its lowest free descriptor taken, and no
// child inherits them.
bool leave_descriptor_table() noexcept {
#if defined(__SANITIZE_THREAD__)
  return false;  // ThreadSanitizer tracks descriptors as if all threads had one table.
#elif defined(__SANITIZE_ADDRESS__)
  // AddressSanitizer reports to a standard stream, so those stay open while the listener lives.
  return syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0;
#else
  if (syscall(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) != 0) return false;
  // A stray write to a standard stream, from the program's allocator say, must not hit our file.
  for (int stream = 0; stream < 3; ++stream) open("/", O_PATH | O_CLOEXEC);
  return true;
#endif
}

// In a forked child, the thread gets the stack of the parent's listener, with its frames' poison.
void unpoison_stack() noexcept {
#ifdef __SANITIZE_ADDRESS__
  constexpr std::size_t kBelow = std::size_t{128} << 10;
  constexpr std::size_t kCallers = 2048;
  __asan_unpoison_memory_region(static_cast<char*>(__builtin_frame_address(0)) - kBelow,
                                kBelow + kCallers);
#endif
}

}  // namespace

pthread_t start_own_thread(void* (*body)(void*), void* argument) {
  const OwnWork own_work;
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  starting = true;
  pthread_t thread{};
  const int error = pthread_create(&thread, nullptr, body, argument);
  starting = false;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error != 0) {
    throw UserError("cannot start the listener thread: " + std::generic_category().message(error));
  }
  own_threads.fetch_add(1);
  return thread;
}

void join_own_thread(pthread_t thread) noexcept {
  // Counted out first, so that a thread of the program's is never taken for one of ours.
  own_threads.fetch_sub(1);
  int before = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
  pthread_join(thread, nullptr);
  pthread_setcancelstate(before, nullptr);
}

void reset_own_threads_after_fork() noexcept { own_threads.store(0); }

bool is_starting_own_thread() noexcept { return starting; }

bool is_listener_thread() noexcept { return listening; }

bool is_last_thread() {
  // A main thread that has ended still counts as one, and as the process's state.
  const std::string status = read_small_file("/proc/self/status");
  return status.find("\nState:\tZ") != std::string::npos &&
         status.find("\nThreads:\t" + std::to_string(1 + own_threads.load()) + "\n") !=
             std::string::npos;
}

bool isolate_listener_thread() noexcept {
  unpoison_stack();
  listening = true;
  prctl(PR_SET_NAME, "fiberscope");
  const bool has_own_descriptors = leave_descriptor_table();
  confinement::begin(has_own_descriptors);
  ask_for_prompt_wakeups();
  return has_own_descriptors;
}

}  // namespace fiberscope
