// Functions for which a compiler sets the stack pointer, and none of which switches.
#include <stddef.h>

void use(void* memory, ...);

void with_alloca(size_t size) { use(__builtin_alloca(size)); }

void with_arrays_in_a_loop(size_t count) {
  for (size_t size = 1; size < count; ++size) {
    char outer[size];
    for (size_t more = 1; more < size; ++more) {
      char inner[more];
      use(outer, inner);
    }
  }
}

void with_an_aligned_frame(size_t size, long b, long c, long d, long e, long f, long g, long h) {
  _Alignas(128) char aligned[128];
  char sized[size];
  use(aligned, sized, b, c, d, e, f, g, h);
  use(aligned, sized, h, g, f, e, d, c, b);
}

void with_a_huge_frame(void) {
  char huge[1 << 20];
  use(huge);
}

// The last step of throwing an exception.
void to_a_landing_pad(size_t offset, void* handler) {
  __builtin_unwind_init();
  use(handler);
  __builtin_eh_return(offset, handler);
}
