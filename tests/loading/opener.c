// Each argument is a library to open, or "close" for the last one that is still open.
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char** argv) {
  void* open[64];
  int count = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the error for each thread.
  if (dlerror() != NULL) puts("an error was left for dlerror");
  for (int i = 1; i < argc && count < 64; ++i) {
    if (strcmp(argv[i], "close") == 0) {
      if (count > 0) dlclose(open[--count]);
    } else if ((open[count] = dlopen(argv[i], RTLD_LAZY)) != NULL) {
      ++count;
      // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the error for each thread.
      if (dlerror() != NULL) puts("an error was left for dlerror");
    }
  }
  return 0;
}
