/* Opens the library with dlopen, and profiles threads that only allocate and use a plugin's
 * thread-local data. It traps if anything allocates inside a signal handler.
 * Arguments: the library, the plugin, and the file to save. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fiberscope/session.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void __libc_free(void* block);

static void* library;
static void (*plugin_main)(unsigned);
static atomic_bool stop;
static _Thread_local int watched;

/* These threads block nothing, and the profiler's handler blocks everything. */
static void check_caller(void) {
  sigset_t mask;
  if (watched && pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGURG)) {
    __builtin_trap();
  }
}

void* malloc(size_t size) { return check_caller(), __libc_malloc(size); }
void* calloc(size_t nmemb, size_t size) { return check_caller(), __libc_calloc(nmemb, size); }
void* realloc(void* ptr, size_t size) { return check_caller(), __libc_realloc(ptr, size); }
void free(void* ptr) { check_caller(), __libc_free(ptr); }

#define CALL(name) ((__typeof__(name)*)dlsym(library, #name))

static void* allocate(void* unused) {
  CALL(fiberscope_worker_start)("allocator");
  watched = 1;
  for (size_t i = 0; !stop; ++i) {
    void* volatile block = malloc(i % 70000);
    free(block);
    plugin_main(10);
  }
  watched = 0;
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 4 || (library = dlopen(argv[1], RTLD_LAZY)) == NULL) return 1;
  const fiberscope_options options = {.size = sizeof options, .rate_hz = 5000, .capture_inline = 1};
  fiberscope_session* session = NULL;
  if (CALL(fiberscope_session_start)(&options, &session) != FIBERSCOPE_OK) return 2;
  plugin_main = (void (*)(unsigned))dlsym(dlopen(argv[2], RTLD_LAZY), "plugin_main");
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, allocate, NULL);

  fiberscope_recording* recording = NULL;
  for (uint64_t recorded = 0; recorded < 500;) {
    usleep(20000);
    CALL(fiberscope_recording_free)(recording);
    CALL(fiberscope_session_fetch)(session, &recording);
    CALL(fiberscope_recording_count)(recording, "recorded", &recorded);
  }
  const fiberscope_status saved = CALL(fiberscope_recording_save)(recording, argv[3]);
  CALL(fiberscope_recording_free)(recording);
  CALL(fiberscope_session_free)(session);
  /* The threads leave after the library has been closed, and run its destructors. */
  dlclose(library);
  stop = 1;
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  return (int)saved;
}
