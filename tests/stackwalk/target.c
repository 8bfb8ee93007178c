/* Builds a known stack, prints it, and waits to be unwound from outside.
 *
 * It prints one line of hexadecimal numbers: a stack pointer, a frame pointer, main's return
 * address, and then the return address of each function from stop() out to compare(). */
#include <alloca.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kRecursions = 5, kMostFrames = 16 };

static void* returns[kMostFrames];
static int depth;
static void* main_returns_to;
static volatile size_t extra_bytes = 3000;

#define NOTE_RETURN() (returns[depth++] = __builtin_return_address(0))
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

__attribute__((noinline)) static void stop(void) {
  NOTE_RETURN();
  printf("%p %lx %p", __builtin_dwarf_cfa(), *(uintptr_t*)__builtin_frame_address(0),
         main_returns_to);
  while (depth > 0) printf(" %p", returns[--depth]);
  printf("\n");
  fflush(stdout);
  pause();
}

__attribute__((noinline)) static void recurse(int more) { /* NOLINT(misc-no-recursion) */
  NOTE_RETURN();
  if (more > 0) {
    recurse(more - 1);
  } else {
    stop();
  }
  STAY();
}

/* Only the frame pointer leads out of this frame. */
__attribute__((noinline)) static void with_alloca(void) {
  NOTE_RETURN();
  char* extra = alloca(extra_bytes);
  recurse(kRecursions);
  __asm__ volatile("" : : "r"(extra) : "memory");
}

static int compare(const void* left, const void* right) {
  NOTE_RETURN();
  with_alloca();
  STAY();
  return left != right;
}

int main(void) {
  main_returns_to = __builtin_return_address(0);
  int pair[2] = {0, 0};
  qsort(pair, 2, sizeof pair[0], compare);
  STAY();
  return 0;
}
