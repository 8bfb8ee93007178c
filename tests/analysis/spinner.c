/* Spends its time in one function, whose name the build chooses. */
#include <time.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) void inlined_step(void) {
  for (unsigned i = 0; i < 1000000; ++i) sink += i;
}

static __attribute__((noinline)) void SPIN(void) {
  while (clock() < CLOCKS_PER_SEC / 10) inlined_step();
}

int main(void) {
  SPIN();
  return 0;
}
