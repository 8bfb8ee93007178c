// The system calls that fiberscope makes, with no library in between.
//
// Fiber runtimes and test tools put their own close(), read() or clock_gettime() in place of the C
// library's, and those expect neither another thread's descriptors nor a signal handler. So the
// linker's --wrap sends each of fiberscope's calls here; libraries.cmake reads the names from this
// file. Unlike the C library's, none of these is a point at which a thread can be cancelled.
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>
#include <ctime>

#include "system_call.hpp"
#include "vdso.hpp"

namespace {

using fiberscope::processor::system_call;

long with_errno(long result) noexcept {
  constexpr long kLastErrno = 4095;
  if (result >= 0 || result < -kLastErrno) return result;
  errno = static_cast<int>(-result);
  return -1;
}

// The first word of a sem_t. Nothing but the functions below ever sees one of fiberscope's.
std::atomic<int>& count_of(long semaphore) noexcept {
  return *reinterpret_cast<std::atomic<int>*>(semaphore);
}

constexpr long kMaskBytes = 8;

}  // namespace

// Every argument and result fits a register, so one signature serves them all.
// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
#define BARE(name)                                                                \
  extern "C" long __wrap_##name([[maybe_unused]] long a, [[maybe_unused]] long b, \
                                [[maybe_unused]] long c, [[maybe_unused]] long d, \
                                [[maybe_unused]] long e, [[maybe_unused]] long f) noexcept
#define BARE_AS(name, ...) \
  BARE(name) { return with_errno(system_call(__VA_ARGS__)); }
#define BARE_SAME(name) BARE_AS(name, SYS_##name, a, b, c, d, e, f)

// clang-format off
BARE_SAME(accept4)
BARE_SAME(bind)
BARE_SAME(close)
BARE_SAME(connect)
BARE_SAME(fcntl)
BARE_SAME(flock)
BARE_SAME(fstat)
BARE_SAME(ftruncate)
BARE_SAME(geteuid)
BARE_SAME(getpid)
BARE_SAME(getsockopt)
BARE_SAME(gettid)
BARE_SAME(ioctl)
BARE_SAME(listen)
BARE_SAME(madvise)
BARE_SAME(mmap)
BARE_SAME(mprotect)
BARE_SAME(munmap)
BARE_SAME(nanosleep)
BARE_SAME(prctl)
BARE_SAME(process_vm_readv)
BARE_SAME(read)
BARE_SAME(sched_yield)
BARE_SAME(sendmsg)
BARE_SAME(setsockopt)
BARE_SAME(shutdown)
BARE_SAME(socket)
BARE_SAME(tgkill)
BARE_SAME(write)
BARE_AS(access, SYS_faccessat, AT_FDCWD, a, b)
BARE_AS(getrlimit, SYS_prlimit64, 0, a, 0, b)
BARE_AS(lstat, SYS_newfstatat, AT_FDCWD, a, b, AT_SYMLINK_NOFOLLOW)
BARE_AS(open, SYS_openat, AT_FDCWD, a, b, c)
BARE_AS(pread, SYS_pread64, a, b, c, d)
BARE_AS(pwrite, SYS_pwrite64, a, b, c, d)
BARE_AS(readlink, SYS_readlinkat, AT_FDCWD, a, b, c)
BARE_AS(recv, SYS_recvfrom, a, b, c, d)
BARE_AS(rename, SYS_renameat, AT_FDCWD, a, AT_FDCWD, b)
BARE_AS(send, SYS_sendto, a, b, c, d)
BARE_AS(stat, SYS_newfstatat, AT_FDCWD, a, b)
BARE_AS(unlink, SYS_unlinkat, AT_FDCWD, a)
// clang-format on

BARE(pthread_sigmask) { return -system_call(SYS_rt_sigprocmask, a, b, c, kMaskBytes); }

BARE(poll) {
  const auto ms = static_cast<int>(c);
  timespec timeout{ms / 1000, ms % 1000 * 1'000'000L};
  return with_errno(system_call(SYS_ppoll, a, b, ms < 0 ? 0 : reinterpret_cast<long>(&timeout)));
}

BARE(clock_gettime) {
  const auto fast = fiberscope::vdso_clock_gettime();
  return with_errno(fast != nullptr
                        ? fast(static_cast<clockid_t>(a), reinterpret_cast<timespec*>(b))
                        : system_call(SYS_clock_gettime, a, b));
}

BARE(sem_init) {
  count_of(a).store(0);
  return 0;
}

BARE(sem_destroy) { return 0; }

BARE(sem_post) {
  count_of(a).fetch_add(1);
  system_call(SYS_futex, a, FUTEX_WAKE_PRIVATE, 1);
  return 0;
}

// Only for the monotonic clock.
BARE(sem_clockwait) {
  for (int count = count_of(a).load();
       count == 0 || !count_of(a).compare_exchange_weak(count, count - 1);) {
    if (count != 0) continue;
    const long result =
        system_call(SYS_futex, a, FUTEX_WAIT_BITSET_PRIVATE, 0, c, 0, FUTEX_BITSET_MATCH_ANY);
    if (result != 0 && result != -EAGAIN) return with_errno(result);
    count = count_of(a).load();
  }
  return 0;
}

BARE(sem_wait) { return __wrap_sem_clockwait(a, 0, 0, 0, 0, 0); }

// A caller that passes fewer arguments leaves a word of its own frame as the last.
extern "C" long __wrap_syscall(long number, long a, long b, long c, long d, long e,
                               long f) noexcept {
  return with_errno(system_call(number, a, b, c, d, e, f));
}
// NOLINTEND(bugprone-reserved-identifier)
