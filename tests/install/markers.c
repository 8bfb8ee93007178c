/* Uses each other header that a program calls into, before main() and after a session's start. */
#include <fiberscope/markers.h>
#include <fiberscope/runtime.h>
#include <stdlib.h>

static void* volatile block;

__attribute__((constructor)) static void annotate(void) {
  const fiberscope_field answer = fiberscope_integer("answer", 42);
  if (fiberscope_markers_on()) fiberscope_mark("started", &answer, 1, 0);
  fiberscope_label_set("tenant", "acme");
  const char* before = fiberscope_phase(FIBERSCOPE_PHASE_GC);
  /* Too large for sampling to pass over. */
  block = malloc((size_t)64 << 20);
  fiberscope_phase(before);
}
