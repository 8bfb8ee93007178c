// names-jit NAME [wait]: copies a function to a fixed address, names it in perf's map file, and
// prints that file's path. Then it runs the copy for a tenth of a second, or waits for ever.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier): the C library reads it.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

__attribute__((section("pattern"), used, no_stack_protector)) static void count_down(long count) {
  for (volatile long left = count; left > 0; left = left - 1) {
  }
}
// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's names.
extern const char __start_pattern[], __stop_pattern[];

int main(int argc, char** argv) {
  const size_t size = (size_t)(__stop_pattern - __start_pattern);
  char* code = mmap((void*)0x20000000, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  if (code == MAP_FAILED) return 1;
  memcpy(code, __start_pattern, size);
  if (mprotect(code, size, PROT_READ | PROT_EXEC) != 0) return 1;
  __builtin___clear_cache(code, code + size);

  char path[32];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  unlink(path);
  FILE* map = fopen(path, "w");
  if (map == NULL) return 1;
  fprintf(map, "%lx %zx %s\n", (unsigned long)code, size, argv[1]);
  fclose(map);
  printf("%s", path);
  fflush(stdout);
  if (argc > 2) pause();
  while (clock() < CLOCKS_PER_SEC / 10) ((void (*)(long))code)(1000000);
  return 0;
}
