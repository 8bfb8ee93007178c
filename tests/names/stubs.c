// Spends its time in calls through PLT stubs: to the C library, and to a function chosen at load
// time.
#include <stdlib.h>
#include <time.h>

static volatile int sink;

static int same(int value) { return value; }
__attribute__((used)) static int (*choose(void))(int) { return same; }
int chosen(int value) __attribute__((ifunc("choose")));

static __attribute__((noinline)) void call_through_stubs(void) {
  for (int i = 0; i < 100000; ++i) sink = chosen(abs(i));
}

int main(void) {
  while (clock() < CLOCKS_PER_SEC / 3) call_through_stubs();
  return 0;
}
