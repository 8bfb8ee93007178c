// names-host STEP...: loads a plugin and mistreats files, in the order given.
//
//   open PATH, open-apart PATH, open-copy PATH   by dlopen, dlmopen, or from a file in memory
//   work, nap, close                             nap is on a thread of its own
//   cd PATH, rm PATH, mv FROM TO, empty PATH
//   forever                                      says "ready", and works until it is killed
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): the C library reads it.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void* plugin;

static void* call(void* name) {
  ((void (*)(void))dlsym(plugin, name))();
  return NULL;
}

static void* open_copy(const char* path) {
  const int copy = memfd_create("plugin", 0);
  if (sendfile(copy, open(path, O_RDONLY), NULL, 1 << 30) < 0) return NULL;
  char name[32];
  snprintf(name, sizeof name, "/proc/self/fd/%d", copy);
  void* opened = dlopen(name, RTLD_NOW);
  close(copy);
  return opened;
}

// Returns how many arguments the step took, or -1 if it failed.
static int take_step(const char* step, char** arguments) {
  pthread_t thread = 0;
  if (strcmp(step, "work") == 0) return call("work") == NULL ? 0 : -1;
  if (strcmp(step, "nap") == 0) return pthread_create(&thread, NULL, call, "nap") == 0 ? 0 : -1;
  if (strcmp(step, "close") == 0) return dlclose(plugin) == 0 ? 0 : -1;
  if (strcmp(step, "forever") == 0) {
    puts("ready");
    fflush(stdout);
    for (;;) call("work");
  }
  const char* path = arguments[0];
  if (strcmp(step, "cd") == 0) return chdir(path) == 0 ? 1 : -1;
  if (strcmp(step, "rm") == 0) return unlink(path) == 0 ? 1 : -1;
  if (strcmp(step, "mv") == 0) return rename(path, arguments[1]) == 0 ? 2 : -1;
  if (strcmp(step, "empty") == 0) return truncate(path, 0) == 0 ? 1 : -1;
  plugin = NULL;
  if (strcmp(step, "open") == 0) plugin = dlopen(path, RTLD_NOW);
  if (strcmp(step, "open-apart") == 0) plugin = dlmopen(LM_ID_NEWLM, path, RTLD_NOW);
  if (strcmp(step, "open-copy") == 0) plugin = open_copy(path);
  return plugin != NULL ? 1 : -1;
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) {
    const int taken = take_step(argv[i], argv + i + 1);
    if (taken < 0) {
      perror(argv[i]);
      return 1;
    }
    i += taken;
  }
  return 0;
}
