// What this folder's programs share. Each takes the name of a scenario, and prints "name value"
// lines.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "switches/work.h"

typedef struct {
  const char* name;
  void (*run)(long number);
} Scenario;
#define SCENARIO(name) \
  { #name, name }

// PROGRAM NAME [NUMBER]
static inline int run_scenario(const Scenario* all, size_t size, int count, char** words) {
  for (size_t index = 0; count >= 2 && index < size / sizeof *all; ++index) {
    if (strcmp(words[1], all[index].name) != 0) continue;
    all[index].run(count > 2 ? strtol(words[2], NULL, 10) : 0);
    return 0;
  }
  return 2;
}

static inline void require(int holds, const char* what) {
  if (holds) return;
  perror(what);
  _Exit(3);
}

__attribute__((always_inline)) static inline long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

// It makes no system call.
__attribute__((always_inline)) static inline void spin_for(long ns) {
  for (const long end = now_ns() + ns; now_ns() < end;) continue;
}

// The kernel's own count of the calling thread's time on a core or waiting for one.
static inline double awake_ms(void) {
  char line[80] = "";
  FILE* file = fopen("/proc/thread-self/schedstat", "re");
  require(file != NULL && fgets(line, sizeof line, file) != NULL, "schedstat");
  fclose(file);
  return (double)cpu_microseconds() / 1e3 + strtod(strchr(line, ' '), NULL) / 1e6;
}
