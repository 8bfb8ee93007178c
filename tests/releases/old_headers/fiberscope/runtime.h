/* For language runtimes: phases, and sampling at safepoints. All of it concerns the calling thread.
 *
 * A coroutine that has no native stack is a task whose `stack` is NULL. Call both halves of a
 * switch, one after the other, where the runtime changes coroutines.
 */
#ifndef FIBERSCOPE_RUNTIME_H
#define FIBERSCOPE_RUNTIME_H

#include "fiberscope/hooks.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FIBERSCOPE_PHASE_GC "gc"
#define FIBERSCOPE_PHASE_JIT "jit"
#define FIBERSCOPE_PHASE_FOREIGN "foreign"

/* Its texts are copied, up to 255 bytes, and may be NULL. */
typedef struct fiberscope_frame {
  const char* function;
  const char* file;
  uint32_t line;
} fiberscope_frame;

#ifndef FIBERSCOPE_DISABLE

/* Puts the worker in a phase, and returns the one that it was in. `name` is one of the above, any
 * other string literal, or NULL for the program's ordinary code. A switch does not change it. */
FIBERSCOPE_API const char* fiberscope_phase(const char* name);

/* While this is on, the worker gets no signal, and is walked only when it is idle. Each tick is
 * counted, by task and phase, until the next safepoint. */
FIBERSCOPE_API void fiberscope_safepoint_mode(int on);
/* Not zero if ticks are waiting: ask before gathering frames. */
FIBERSCOPE_API uint32_t fiberscope_ticks_due(void);
/* Gives the waiting ticks these frames, leaf first. Call it before a switch too: the ticks of
 * another task than the running one are recorded with no frames. */
FIBERSCOPE_API void fiberscope_safepoint(const fiberscope_frame* frames, size_t count);

#else

static inline const char* fiberscope_phase(const char* name) {
  return (void)name, (const char*)NULL;
}
static inline void fiberscope_safepoint_mode(int on) { (void)on; }
static inline uint32_t fiberscope_ticks_due(void) { return 0; }
static inline void fiberscope_safepoint(const fiberscope_frame* frames, size_t count) {
  (void)frames, (void)count;
}

#endif

#ifdef __cplusplus
}
#endif

#endif /* FIBERSCOPE_RUNTIME_H */
