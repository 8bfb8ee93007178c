// A library that says when its constructor runs. NAME is its name.
#include <errno.h>
#include <stdio.h>

__attribute__((constructor)) static void say(void) {
  printf("constructed %s%s\n", NAME, errno == EDOM ? " with errno changed" : "");
}

#ifdef WITH_HOOK
// NOLINTNEXTLINE(bugprone-reserved-identifier): the C library's name.
void __gmon_start__(void) { puts("hook"); }
#endif
