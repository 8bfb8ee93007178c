// What the tasks of this folder's programs do. It needs no library, so it builds for any processor.
#pragma once

#include <time.h>  // NOLINT(modernize-deprecated-headers): it is C too.

// A function that stays a frame of its own, under its own name.
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

static inline long cpu_microseconds(void) {  // NOLINT(modernize-redundant-void-arg)
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// In processor time, so that it gets its samples however busy the machine is.
__attribute__((always_inline)) static inline void compute_for(long microseconds) {
  for (const long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;) {
    for (volatile int step = 0; step < 20000;) step = step + 1;
  }
}
