/* Profiling from inside a program. fiberscope/session.hpp is the same for C++.
 *
 * One session runs at a time. Any thread may call these functions; none is for a signal handler.
 * A struct with a `size` may grow: set that to its sizeof, and zero what you do not use.
 */
#ifndef FIBERSCOPE_SESSION_H
#define FIBERSCOPE_SESSION_H

#include "fiberscope/hooks.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum fiberscope_status {
  FIBERSCOPE_OK = 0,
  FIBERSCOPE_INVALID = 1, /* An argument is wrong. */
  FIBERSCOPE_BUSY = 2,    /* Another session is running, perhaps that of `fiberscope record`. */
  FIBERSCOPE_FAILED = 3   /* The system refused: memory, a thread, a file. */
} fiberscope_status;

/* Why the calling thread's last failed call failed. */
FIBERSCOPE_API const char* fiberscope_error(void);

/* Its pointers are valid during the call only. */
typedef struct fiberscope_sample {
  uint64_t cycles;
  uint64_t time_ns; /* Since the start. */
  uint64_t weight_ns;
  int64_t worker; /* -1 for a task on no worker. */
  int64_t tid;
  uint64_t task;
  const void* task_pointer;
  const char* task_name;
  const char* state;      /* "running", "sleeping", "ready", "parked" or "new". */
  const char* end;        /* "root", or why the walk stopped. */
  const uintptr_t* stack; /* Leaf first. Each address is inside its frame's instruction, or stands
                           * for a frame that a language runtime supplied. */
  size_t depth;
  const char* phase;        /* "" for the program's ordinary code. */
  const char* const* zones; /* Outermost first. */
  size_t zone_count;
  const char* const* labels; /* Keys and values in turn. */
  size_t label_count;        /* Of pairs. */
} fiberscope_sample;

/* Zero, or NULL, means the default. */
typedef struct fiberscope_options {
  size_t size;
  const char* threads; /* "1", "0,2-5", "0x2d" or "io-*". Default: every worker. */
  double rate_hz;      /* 0.1 to 100000. Default: 1000. */
  double task_budget;  /* The share of a core for walking tasks that changed. Default: 0.1. */
  uint64_t max_bytes;  /* Samples beyond it are dropped as buffer_full. Default: 256 MiB. */
  uint32_t max_depth;  /* Up to 16384 frames. Default: 256. */
  int signal;          /* SIGURG, the default, or SIGWINCH. */
  int all_tasks;       /* Also sample the tasks that are not running. */
  int skip_stale_sticky;
  int capture_inline;      /* Workers walk their own stacks, and the listener does not wait. */
  int shuffle;             /* Visit workers in random order, not from the highest id down. */
  int trace;               /* Log every switch and wake-up. */
  int spawn_stacks;        /* Record where each task is made. */
  int no_markers;          /* Accept no markers or counters. */
  int alloc;               /* Sample allocations. The program must have fiberscope::alloc loaded. */
  uint64_t alloc_interval; /* The mean bytes between samples. Default: 512 KiB. */

  /* The recording is kept in memory, unless it has a path, a ring or both. */
  const char* path;            /* It streams to this file, which a ring keeps cutting back. */
  uint64_t ring_bytes;         /* Keep only the newest, in this much memory. Default: 16 MiB, */
  double ring_seconds;         /* if this or `stall_seconds` asks for a ring. Default: any age. */
  double stall_seconds;        /* When a turn lasts this long, save the ring beside `path`, */
  double snapshot_gap_seconds; /* at most this often. Default: 10. */
  double roll_seconds; /* Move the file aside this often, and when it reaches `max_bytes`. */
  uint64_t keep_files; /* How many snapshots or rolled files stay. Default: 10. */

  /* It is called for each sample on a thread of its own, soon after, and must not use the session.
   * If it returns anything but zero, or throws, that sample is dropped as callback_failed. */
  int (*on_sample)(const fiberscope_sample* sample, void* context);
  void* context;

  uint64_t capture_timer; /* Each worker's own processor clock drives its samples. */
} fiberscope_options;

/* From now on the process can be asked with `fiberscope tasks --pid`, `record --pid` and `top`, by
 * its own user or root. It samples nothing until then. A forked child calls this again. */
FIBERSCOPE_API fiberscope_status fiberscope_serve(void);

typedef struct fiberscope_session fiberscope_session;
typedef struct fiberscope_recording fiberscope_recording;

/* `options` may be NULL. */
FIBERSCOPE_API fiberscope_status fiberscope_session_start(const fiberscope_options* options,
                                                          fiberscope_session** session);
/* On return, no worker outside the new mask is sent another signal. */
FIBERSCOPE_API fiberscope_status fiberscope_session_set_threads(fiberscope_session* session,
                                                                const char* threads);
/* While it is paused, a session sends no signal, and takes no sample, marker or allocation. */
FIBERSCOPE_API fiberscope_status fiberscope_session_set_paused(fiberscope_session* session,
                                                               int paused);
/* Frees of what was sampled are followed even while this is off. */
FIBERSCOPE_API fiberscope_status fiberscope_session_set_alloc(fiberscope_session* session, int on);
/* Forgets what has been recorded. A running session goes on. */
FIBERSCOPE_API fiberscope_status fiberscope_session_clear(fiberscope_session* session);
/* A copy of what has been recorded so far, from a running or a stopped session: all of it, or
 * what is in the ring or in the current one of the rolling files. */
FIBERSCOPE_API fiberscope_status fiberscope_session_fetch(fiberscope_session* session,
                                                          fiberscope_recording** recording);
/* Stopping twice is harmless. */
FIBERSCOPE_API fiberscope_status fiberscope_session_stop(fiberscope_session* session);
/* Stops it if it is running. In a forked child, this is all that a session is good for. */
FIBERSCOPE_API void fiberscope_session_free(fiberscope_session* session);

/* Replaces the file in one step: a failure leaves what was there. */
FIBERSCOPE_API fiberscope_status fiberscope_recording_save(const fiberscope_recording* recording,
                                                           const char* path);
/* The file's bytes, valid until the recording is freed. */
FIBERSCOPE_API const void* fiberscope_recording_bytes(const fiberscope_recording* recording,
                                                      size_t* size);
FIBERSCOPE_API void fiberscope_recording_free(fiberscope_recording* recording);

/* `name` is "attempted", "recorded", "dropped", a drop reason, "stale_sticky_walked",
 * "markers", "lost_markers", "allocations", "lost_allocations" or "missed_callbacks".
 * attempted = recorded + dropped, and dropped is the sum over the reasons. */
FIBERSCOPE_API fiberscope_status fiberscope_recording_count(const fiberscope_recording* recording,
                                                            const char* name, uint64_t* count);
/* The drop reasons, from index 0; NULL after the last. */
FIBERSCOPE_API const char* fiberscope_drop_reason(size_t index);

/* Visits the recorded samples in cycle-clock order. */
FIBERSCOPE_API fiberscope_status fiberscope_recording_visit(const fiberscope_recording* recording,
                                                            void (*visit)(const fiberscope_sample*,
                                                                          void* context),
                                                            void* context);

#ifdef __cplusplus
}
#endif

#endif /* FIBERSCOPE_SESSION_H */
