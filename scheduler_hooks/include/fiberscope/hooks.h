/* What a scheduler of stackful tasks tells fiberscope. This header is the whole boundary.
 *
 * Call the hooks always, whether or not a profile is running: a profile that starts later then
 * sees the tasks that were already parked. No hook fails, and none changes errno. Worker start
 * and stop make system calls; the others take no lock, and enter the kernel only to grow the task
 * table or to step out of the profiler's way when they meet it.
 *
 * With FIBERSCOPE_DISABLE defined they compile to nothing, and the program needs no library.
 */
#ifndef FIBERSCOPE_HOOKS_H
#define FIBERSCOPE_HOOKS_H

#include <stddef.h>
#include <stdint.h>

/* Without the PLT a call is quicker, and never runs the loader on a fiber's small stack. */
#if __has_attribute(noplt)
#define FIBERSCOPE_API __attribute__((visibility("default"), noplt))
#else
#define FIBERSCOPE_API __attribute__((visibility("default")))
#endif

#ifdef FIBERSCOPE_DISABLE
#define FIBERSCOPE_HOOK static inline __attribute__((always_inline))
#else
#define FIBERSCOPE_HOOK FIBERSCOPE_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Makes the calling thread a worker and returns its id. Ids count from 0 and are not reused. The
 * first 31 bytes of `name` are copied; NULL means the thread's own name. On a thread that is a
 * worker already, it only sets the name. A thread that switches becomes a worker by itself. */
FIBERSCOPE_HOOK uint32_t fiberscope_worker_start(const char* name);
/* Optional: a thread that exits stops being a worker. Call it on the thread's own stack. */
FIBERSCOPE_HOOK void fiberscope_worker_stop(void);

/* Between these two the worker counts as sleeping, even if it spins, and a wait there is no
 * stall. A switch also ends the idle time. */
FIBERSCOPE_HOOK void fiberscope_worker_idle(void);
FIBERSCOPE_HOOK void fiberscope_worker_busy(void);

typedef struct fiberscope_task fiberscope_task;

/* Set `size` to sizeof(fiberscope_task_info) and zero what you do not use. */
typedef struct fiberscope_task_info {
  size_t size;
  const void* pointer; /* The scheduler's own pointer for the task. Shown, never followed. */
  const void* stack;   /* The lowest address of its stack. */
  size_t stack_size;
  const char* name;    /* The first 31 bytes are copied. */
  void (*entry)(void); /* Shown as the task's stack until it first runs. */
  int sticky;          /* Whether the task is pinned, */
  uint32_t worker;     /* and to which worker. */
} fiberscope_task_info;

/* Never returns NULL. */
FIBERSCOPE_HOOK fiberscope_task* fiberscope_task_create(const fiberscope_task_info* info);

/* The task can run and waits only for a worker. Any thread may say so, even before the task has
 * switched out. It holds until the task next runs. */
FIBERSCOPE_HOOK void fiberscope_task_ready(fiberscope_task* task);

/* What the running task is about to wait on. `reason` is a string literal, such as "channel";
 * `object` tells one channel from another, and may be NULL. It holds until the task next runs. */
FIBERSCOPE_HOOK void fiberscope_task_wait(const char* reason, const void* object);

/* After that: which task holds the object, such as a lock's owner. Reports find deadlocks from it.
 * Any thread may say so again when the object changes hands. `holder` may be NULL. */
FIBERSCOPE_HOOK void fiberscope_task_holder(fiberscope_task* waiter, fiberscope_task* holder);

/* Call it before the stack is freed or reused: from the task itself before its last switch, or
 * from anywhere while it is not running. The handle is invalid afterwards. */
FIBERSCOPE_HOOK void fiberscope_task_end(fiberscope_task* task);

/* The two halves of a switch:
 *
 *     fiberscope_switch_begin();
 *     my_jump(self, next);
 *     fiberscope_switch_end(self);
 *
 * Call the first from the function that jumps: its frame is where the parked stack is walked from,
 * so any kind of context switch will do. Call the second on the new stack, before another worker
 * can resume the task that left, and as the first thing in a new task. `arrived` is the task that
 * now runs, or NULL for the worker's own stack. */
FIBERSCOPE_HOOK void fiberscope_switch_begin(void);
FIBERSCOPE_HOOK void fiberscope_switch_end(fiberscope_task* arrived);

/* Optional, between the halves: where to walk the leaving task from, for a scheduler that calls
 * its hooks through callbacks. `pc` is the return address that the task resumes at, `sp` and `fp`
 * its stack and frame pointers there. All NULL: it has no context that can be walked. */
FIBERSCOPE_HOOK void fiberscope_switch_context(const void* pc, const void* sp, const void* fp);

/* Optional, for a scheduler whose tasks take turns on one stack: the `size` bytes at `from`, which
 * are all of the task's frames, have been copied to `copy`. Call it after the first half of the
 * switch that parks the task, and before those bytes or an earlier copy are overwritten. It holds
 * until the task next runs. To free the copy before that, put the frames back and call it with a
 * `copy` of NULL. A `task` of NULL is the calling thread's own stack. Without this hook, the first
 * half of each switch makes a copy of its own. */
FIBERSCOPE_HOOK void fiberscope_task_stack_copy(fiberscope_task* task, const void* from,
                                                const void* copy, size_t size);

/* These add what a scheduler knows to the tasks that an adapter finds for it. The first gives the
 * running task. The second gives the task, of those found or the calling thread's own, whose stack
 * holds the address; it takes a lock. Where there is none, they give one that all hooks ignore. */
FIBERSCOPE_HOOK fiberscope_task* fiberscope_task_current(void);
FIBERSCOPE_HOOK fiberscope_task* fiberscope_task_at(const void* address);
FIBERSCOPE_HOOK void fiberscope_task_name(fiberscope_task* task, const char* name);
FIBERSCOPE_HOOK void fiberscope_task_pin(fiberscope_task* task, uint32_t worker);

#ifdef FIBERSCOPE_DISABLE
#include "fiberscope/hooks_disabled.h"
#endif
#undef FIBERSCOPE_HOOK

#ifdef __cplusplus
}
#endif

#endif /* FIBERSCOPE_HOOKS_H */
