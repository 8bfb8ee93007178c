// Built as a library with a usleep of its own, and as a plugin that says whose usleep it reaches.
#include <stdio.h>
#include <unistd.h>

#ifdef LIBRARY
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's is reserved.
int usleep(useconds_t time) { return (int)time; }
#else
void work(void) { puts(usleep(1) == 1 ? "its own" : "the C library's"); }
#endif
