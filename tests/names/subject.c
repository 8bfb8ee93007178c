// A program or a plugin that computes for a tenth of a second, at many addresses of crunch().
#include <time.h>
#include <unistd.h>

#define TEN(step) step step step step step step step step step step

static volatile unsigned sink;

static inline __attribute__((always_inline)) void mix(unsigned value) { sink = sink * 3 + value; }

static __attribute__((noinline)) void crunch(void) {
  for (unsigned i = 0; i < 10000; ++i) {
    TEN(mix(i);)
    TEN(sink = sink + 1;)
  }
}

void work(void) {
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) crunch();
}

void nap(void) {
  for (;;) pause();
}

// Nothing calls it. If the linker drops it, its lines stay, from address zero to beyond crunch().
// NOLINTNEXTLINE(readability-function-size)
void never_called(void) { TEN(TEN(TEN(sink = 1;))) }

#ifdef WITH_MAIN
// Assembly with neither types nor sizes, and then a function that has only an unwind entry.
__asm__(
    ".pushsection .text\n"
    "bare_label: .fill 400, 1, 0\n"
    ".cfi_startproc\n .fill 16, 1, 0\n .cfi_endproc\n"
    ".popsection");

int main(void) {
  work();
  return 0;
}
#endif
