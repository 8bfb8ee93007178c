// A library that computes for 0.15 s in the function that FUNCTION names, under `work`.
#include <time.h>

static volatile int calls;

__attribute__((noinline)) void FUNCTION(void) {
  for (const clock_t end = clock() + CLOCKS_PER_SEC * 15 / 100; clock() < end;) {
    for (int i = 0; i < 100000; ++i) ++calls;
  }
}

void work(void) {
  FUNCTION();
  ++calls;
}
