/* A program whose allocator has one lock, and takes it around fork as jemalloc does.
 * With no argument it forks. With one, it parks some contexts and then wedges: one thread holds the
 * allocator's lock and another the loader's. */
#define _GNU_SOURCE
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void __libc_free(void* block);

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
static void* unlocked(void* result) { return unlock(), result; }

void* malloc(size_t size) { return lock(), unlocked(__libc_malloc(size)); }
void* calloc(size_t nmemb, size_t size) { return lock(), unlocked(__libc_calloc(nmemb, size)); }
void* realloc(void* ptr, size_t size) { return lock(), unlocked(__libc_realloc(ptr, size)); }
void free(void* ptr) { lock(), __libc_free(ptr), unlock(); }

enum { kContexts = 500 };
static ucontext_t main_context;
static ucontext_t contexts[kContexts];
static char stacks[kContexts][16384];
static atomic_int loader_held;

static void stay_parked(ucontext_t* self) {
  swapcontext(self, &main_context);
  abort();
}

static int hold_the_loader(struct dl_phdr_info* info, size_t size, void* data) {
  (void)info, (void)data;
  while (size != 0) loader_held = 1;
  return 0;
}

static void* iterate(void* unused) { return dl_iterate_phdr(hold_the_loader, NULL), unused; }

static __attribute__((noinline)) void park_one(int index) {
  getcontext(&contexts[index]);
  contexts[index].uc_stack = (stack_t){stacks[index], 0, sizeof stacks[index]};
  makecontext(&contexts[index], (void (*)(void))stay_parked, 1, &contexts[index]);
  swapcontext(&main_context, &contexts[index]);
}

static __attribute__((noinline)) void hold_the_allocator(void) {
  lock();
  if (write(STDOUT_FILENO, "wedged\n", 7) == 7) lock();
  abort();
}

int main(int argc, char** argv) {
  (void)argv;
  pthread_atfork(lock, unlock, unlock);
  if (argc == 1) {
    int status = 1;
    if (fork() == 0) _exit(0);
    return wait(&status) < 0 || status != 0;
  }
  for (int i = 0; i < kContexts; ++i) park_one(i);
  pthread_t thread;
  pthread_create(&thread, NULL, iterate, NULL);
  while (!loader_held) usleep(1000);
  hold_the_allocator();
}
