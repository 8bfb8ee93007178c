/* Profiles all tasks of the program that it is linked into, from before main() until its exit. */
#include <fiberscope/session.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__OPTIMIZE__) || defined(NDEBUG)
#error "fiberscope has changed its user's flags"
#endif

static fiberscope_session* session;

static void must(fiberscope_status status) {
  if (status == FIBERSCOPE_OK) return;
  fprintf(stderr, "%s\n", fiberscope_error());
  _Exit(1);
}

static void save(void) {
  fiberscope_recording* recording = NULL;
  must(fiberscope_session_stop(session));
  must(fiberscope_session_fetch(session, &recording));
  must(fiberscope_recording_save(recording, "profile.fscope"));
}

__attribute__((constructor(200))) static void start(void) {
  const fiberscope_options options = {.size = sizeof options, .all_tasks = 1};
  must(fiberscope_session_start(&options, &session));
#ifdef WITH_ALLOC
  must(fiberscope_session_set_alloc(session, 1));
#endif
  atexit(save);
}
