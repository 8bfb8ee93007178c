/* Makes a libuv loop's thread and libuv's thread pool into workers.
 *
 * Reports then split the loop's time into polling and callbacks, and `fiberscope stalls` finds the
 * callback that held it up. It is all inline, so it uses the program's own libuv.
 */
#ifndef FIBERSCOPE_LIBUV_H
#define FIBERSCOPE_LIBUV_H

#include <stdio.h>
#include <stdlib.h>
#include <uv.h>

#include "fiberscope/hooks.h"

/* Its fields are private. It must stay in place until its handles have closed. */
typedef struct fiberscope_uv {
  uv_prepare_t before_poll;
  uv_check_t after_poll;
} fiberscope_uv;

#ifdef FIBERSCOPE_DISABLE
static inline void fiberscope_uv_watch(uv_loop_t* loop, fiberscope_uv* state, const char* name) {
  (void)loop, (void)state, (void)name;
}
static inline void fiberscope_uv_close(fiberscope_uv* state) { (void)state; }
#else

/* Private: the requests that name the pool's threads. The last to finish frees them. */
typedef struct fiberscope_uv_roll_call {
  uv_mutex_t mutex;
  uv_cond_t all_present;
  int size, present, unfinished;
} fiberscope_uv_roll_call;

/* Each waits for the others, so that no thread answers twice, but not for long. */
static inline void fiberscope_uv_answer(uv_work_t* request) {
  fiberscope_uv_roll_call* call = (fiberscope_uv_roll_call*)request->data;
  char name[32];
  uv_mutex_lock(&call->mutex);
  snprintf(name, sizeof name, "uv-pool-%d", call->present++);
  fiberscope_worker_start(name);
  uv_cond_broadcast(&call->all_present);
  while (call->present < call->size &&
         uv_cond_timedwait(&call->all_present, &call->mutex, 500000000) == 0) {
  }
  uv_mutex_unlock(&call->mutex);
}

static inline void fiberscope_uv_answered(uv_work_t* request, int status) {
  fiberscope_uv_roll_call* call = (fiberscope_uv_roll_call*)request->data;
  (void)status;
  if (--call->unfinished != 0) return;
  uv_cond_destroy(&call->all_present);
  uv_mutex_destroy(&call->mutex);
  free(call);
}

static inline void fiberscope_uv_name_pool(uv_loop_t* loop) {
  /* libuv's own rule for the size of its pool. */
  const char* setting = getenv("UV_THREADPOOL_SIZE");
  int size = setting != NULL ? atoi(setting) : 4;
  size = size == 0 ? 1 : size < 0 || size > 1024 ? 1024 : size;
  fiberscope_uv_roll_call* call =
      (fiberscope_uv_roll_call*)calloc(1, sizeof *call + (size_t)size * sizeof(uv_work_t));
  if (call == NULL || uv_mutex_init(&call->mutex) != 0 || uv_cond_init(&call->all_present) != 0) {
    free(call);
    return;
  }
  call->size = call->unfinished = size;
  for (uv_work_t* request = (uv_work_t*)(call + 1); size-- > 0; ++request) {
    request->data = call;
    uv_queue_work(loop, request, fiberscope_uv_answer, fiberscope_uv_answered);
  }
}

/* An instant of idleness ends the worker's turn. I/O callbacks run between these two, so they
 * cannot bracket the poll. */
static inline void fiberscope_uv_end_turn(void) {
  fiberscope_worker_idle();
  fiberscope_worker_busy();
}
static inline void fiberscope_uv_before_poll(uv_prepare_t* handle) {
  (void)handle;
  fiberscope_uv_end_turn();
}
static inline void fiberscope_uv_after_poll(uv_check_t* handle) {
  (void)handle;
  fiberscope_uv_end_turn();
}

/* Call it on the loop's thread, which becomes a worker of that name. It starts libuv's thread
 * pool, and does not keep the loop alive. */
static inline void fiberscope_uv_watch(uv_loop_t* loop, fiberscope_uv* state, const char* name) {
  fiberscope_worker_start(name);
  uv_prepare_init(loop, &state->before_poll);
  uv_prepare_start(&state->before_poll, fiberscope_uv_before_poll);
  uv_unref((uv_handle_t*)&state->before_poll);
  uv_check_init(loop, &state->after_poll);
  uv_check_start(&state->after_poll, fiberscope_uv_after_poll);
  uv_unref((uv_handle_t*)&state->after_poll);
  fiberscope_uv_name_pool(loop);
}

/* Needed before uv_loop_close, as for any handle. Run the loop once more afterwards. */
static inline void fiberscope_uv_close(fiberscope_uv* state) {
  uv_close((uv_handle_t*)&state->before_poll, NULL);
  uv_close((uv_handle_t*)&state->after_poll, NULL);
}

#endif /* FIBERSCOPE_DISABLE */
#endif /* FIBERSCOPE_LIBUV_H */
