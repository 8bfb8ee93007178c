// Handles errors with longjmp, as an interpreter does, and has no fibers. It jumps out of deep
// calls on two threads, and out of a signal handler on an alternate stack.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

#include "work.h"

enum { ROUNDS = 100 };

static _Thread_local sigjmp_buf handler;

static void on_signal(int number) { siglongjmp(handler, number); }

FRAME static void fail_below(int depth, int by_signal) {
  volatile char frame[1024];
  frame[0] = 0;
  if (depth > 0) fail_below(depth - 1, by_signal);
  compute_for(1000 + frame[0]);
  if (by_signal) raise(SIGUSR1);
  if (depth == 0) siglongjmp(handler, 1);
}

FRAME static int catches(int round) {
  if (sigsetjmp(handler, 1) != 0) return 1;
  fail_below(round, round % 2);
  return 0;
}

static void* count_errors(void* count) {
  static _Thread_local char alternate[1 << 16];
  sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
  for (int round = 0; round < ROUNDS; ++round) *(int*)count += catches(round);
  return NULL;
}

int main(void) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
  int counts[2] = {0};
  pthread_t other;
  pthread_create(&other, NULL, count_errors, &counts[1]);
  count_errors(&counts[0]);
  pthread_join(other, NULL);
  printf("%d errors\n", counts[0] + counts[1]);
  return 0;
}
