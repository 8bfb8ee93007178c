// The known answer that the C and C++ workloads share. kFinished tasks are alive at once and end,
// every other one after it has yielded. Then kParked tasks wait in park_here() while one more
// spends two seconds of processor time in burn(), or $BUSY_SECONDS. It exits with kStatus.
#pragma once

// It is C, which C++ programs include too.
// NOLINTBEGIN(modernize-*)
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { kFinished = 60, kParked = 40, kBusySeconds = 2, kStatus = 7 };

// Keeps a function whole and under its own name.
#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

static inline double cpu_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

KEPT static void burn(void) {
  const char* asked = getenv("BUSY_SECONDS");  // NOLINT(concurrency-mt-unsafe): nothing sets one.
  const double end = cpu_seconds() + (asked != NULL ? strtod(asked, NULL) : (double)kBusySeconds);
  volatile unsigned state = 1;
  while (cpu_seconds() < end) {
    for (int i = 0; i < 1000000; ++i) state = state * 1664525 + 1013904223;
  }
}

// A system call that a debugger can catch, to follow a task from here to its switch.
static inline void about_to_park(void) { getppid(); }

static inline void print_counts(int finished, int parked) {
  printf("finished %d\nparked %d\n", finished, parked);
}
// NOLINTEND(modernize-*)
