// Built with frame pointers. It sleeps in a bare system call, under a frame whose unused locals
// hold the records of calls that have returned.
#include <sys/syscall.h>
#include <unistd.h>

#include "scenario.h"

FRAME static void sleep_with_buffer(long ns) {
  volatile char buffer[2048];
  buffer[0] = 0;
  syscall(SYS_nanosleep, &(struct timespec){buffer[0], ns}, NULL);
}

FRAME static void long_gone(int depth) { depth == 0 ? sleep_with_buffer(0) : long_gone(depth - 1); }

FRAME static void called_by_pointer(void) {
  syscall(SYS_nanosleep, &(struct timespec){0, 150000000}, NULL);
}

FRAME static void outer(void) {
  static void (*volatile call)(void) = called_by_pointer;
  long_gone(5);
  sleep_with_buffer(150000000);
  call();
}

int main(void) {
  outer();
  return 0;
}
