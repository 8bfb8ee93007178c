// Runs work() in each of the plugins that it is given, and unloads each before the next.
#include <dlfcn.h>
#include <fiberscope/hooks.h>
#include <stddef.h>
#include <unistd.h>

int main(int count, char** words) {
  fiberscope_worker_start("host");
  for (int index = 1; index < count; ++index) {
    void* plugin = dlopen(words[index], RTLD_NOW);
    if (plugin == NULL) return 1;
    ((void (*)(void))dlsym(plugin, "work"))();
    usleep(50000);
    dlclose(plugin);
  }
  return 0;
}
