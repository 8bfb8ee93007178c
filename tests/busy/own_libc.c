// A program that puts functions of its own in place of the C library's, as fiber runtimes do. It
// has one thread, and prints how many calls of them came from any other.
#undef _FORTIFY_SOURCE
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>

long syscall(long number, ...);
static atomic_long foreign_calls;

static long passed_on(long number, long a, long b, long c, long d, long e, long f) {
  if (syscall(SYS_gettid) != syscall(SYS_getpid)) ++foreign_calls;
  return syscall(number, a, b, c, d, e, f);
}

#define REPLACE(name, call)                                                       \
  long own_##name(long a, long b, long c, long d, long e, long f) __asm__(#name); \
  long own_##name(long a, long b, long c, long d, long e, long f) {               \
    return passed_on(SYS_##call, a, b, c, d, e, f);                               \
  }

// clang-format off
REPLACE(accept4, accept4)
REPLACE(clock_gettime, clock_gettime)
REPLACE(close, close)
REPLACE(fcntl, fcntl)
REPLACE(ioctl, ioctl)
REPLACE(mmap, mmap)
REPLACE(pread, pread64)
REPLACE(pwrite, pwrite64)
REPLACE(read, read)
REPLACE(socket, socket)
// clang-format on

int main(void) {
  for (volatile long step = 0; step < 200000000; step = step + 1) continue;
  printf("foreign_calls %ld\n", (long)foreign_calls);
  return 0;
}
