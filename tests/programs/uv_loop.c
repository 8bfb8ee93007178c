/* A libuv program that links the library and profiles itself into the file that it is given. Its
 * loop idles, runs many short callbacks and one long one, and gives the thread pool some work. */
#include <fiberscope/libuv.h>
#include <fiberscope/session.h>

static __attribute__((noinline)) void spin(uint64_t ns) {
  for (const uint64_t end = uv_hrtime() + ns; uv_hrtime() < end;) {
  }
}

static void work_in_the_pool(uv_work_t* request) {
  spin(100000000);
  request->data = NULL;
}

static void long_callback(uv_timer_t* timer) {
  spin(200000000);
  uv_close((uv_handle_t*)timer, NULL);
}

static void short_callback(uv_idle_t* idle) {
  static int calls = 0;
  spin(100000);
  if (++calls == 1000) uv_close((uv_handle_t*)idle, NULL);
}

int main(int argc, char** argv) {
  uv_loop_t* loop = uv_default_loop();
  fiberscope_uv watch;
  fiberscope_uv_watch(loop, &watch, "the-loop");
  uv_run(loop, UV_RUN_DEFAULT);
  fiberscope_session* session = NULL;
  if (argc != 2 || fiberscope_session_start(NULL, &session) != FIBERSCOPE_OK) return 1;

  uv_work_t request;
  uv_idle_t idle;
  uv_timer_t timer;
  uv_queue_work(loop, &request, work_in_the_pool, NULL);
  uv_idle_init(loop, &idle);
  uv_idle_start(&idle, short_callback);
  uv_run(loop, UV_RUN_DEFAULT);
  uv_timer_init(loop, &timer);
  uv_timer_start(&timer, long_callback, 150, 0);
  uv_run(loop, UV_RUN_DEFAULT);

  fiberscope_recording* recording = NULL;
  fiberscope_session_stop(session);
  fiberscope_session_fetch(session, &recording);
  const int failed = fiberscope_recording_save(recording, argv[1]) != FIBERSCOPE_OK;
  fiberscope_recording_free(recording);
  fiberscope_session_free(session);
  fiberscope_uv_close(&watch);
  uv_run(loop, UV_RUN_DEFAULT);
  return failed || uv_loop_close(loop) != 0;
}
