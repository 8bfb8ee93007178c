// plugin-host [deep] [now] LIBRARY...: opens them all with those flags, then calls `work` in each.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  void* plugins[16];
  int count = 0;
  int binding = RTLD_LAZY;
  int scope = RTLD_LOCAL;
  for (int i = 1; i < argc && count < 16; ++i) {
    if (strcmp(argv[i], "deep") == 0) {
      scope = RTLD_DEEPBIND;
    } else if (strcmp(argv[i], "now") == 0) {
      binding = RTLD_NOW;
    } else if ((plugins[count++] = dlopen(argv[i], binding | scope)) == NULL) {
      // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the error for each thread.
      fprintf(stderr, "%s\n", dlerror());
      return 1;
    }
  }
  for (int i = 0; i < count; ++i) ((void (*)(void))dlsym(plugins[i], "work"))();
  return 0;
}
