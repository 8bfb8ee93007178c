// outside-host SCENARIO: a server that can tell what was done to it. It prints "ready", and then
// what it found once it has had SIGUSR1.
//
//   calls    one thread sleeps in epoll_wait, and one goes in and out of it. It counts early
//   returns sparse   it has touched few pages of large mappings. It counts those that are resident
//   shares   three tasks compute by turns, in the ratio 5:3:2, and ten are parked. It times them
//   traced   it computes, and is traced by a child
//   reads    it reads 16 MiB at a time from /dev/urandom. It counts short reads
//   freed    ten tasks are parked, and three more were cancelled by freeing their stacks
//   large    it has touched 512 MiB
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../switches/work.h"

static volatile sig_atomic_t is_over;
static void end(int signal) { is_over = signal; }

static void say_ready(void) {
  puts("ready");
  fflush(stdout);
}

static _Atomic int cut_short;

FRAME static void* sleep_in_poll(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  const int poller = epoll_create1(0);
  if (poller < 0) return unused;
  for (;; ++cut_short) {
    epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
  }
}

static void calls(void) {
  pthread_t sleeper;
  pthread_create(&sleeper, NULL, sleep_in_poll, NULL);
  const int poller = epoll_create1(0);
  say_ready();
  int polls = 0;
  for (; !is_over; ++polls) {
    compute_for(300);
    if (epoll_wait(poller, &(struct epoll_event){0}, 1, 1) < 0 && !is_over) ++cut_short;
  }
  printf("polls %d\ncut_short %d\n", polls, cut_short);
}

// A page that is only read is the kernel's zero page, which no total of resident memory counts.
static int count_present(const char* memory, size_t size) {
  const size_t page = (size_t)getpagesize();
  FILE* map = fopen("/proc/self/pagemap", "rb");
  if (map == NULL) return -1;
  fseek(map, (long)((uintptr_t)memory / page * 8), SEEK_SET);
  int count = 0;
  uint64_t entry = 0;
  for (size_t at = 0; at < size && fread(&entry, 8, 1, map) == 1; at += page)
    count += (int)(entry >> 63);
  fclose(map);
  return count;
}

static void sparse(void) {
  const size_t size = 256 << 20;
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, size, MADV_NOHUGEPAGE);
  // What looks like a saved stack pointer beside a return address, and points at an untouched page.
  for (size_t at = 0; at < size; at += size / 64) {
    void** words = (void**)(memory + at);
    words[0] = words[2] = memory + at + size / 128;
    words[1] = __builtin_return_address(0);
  }
  const int before = count_present(memory, size);
  say_ready();
  while (!is_over) usleep(10000);
  printf("before %d\nafter %d\n", before, count_present(memory, size));
}

enum { COMPUTING = 3, TASKS = COMPUTING + 10, STACK_BYTES = 1 << 16 };
static ucontext_t home;
static ucontext_t contexts[TASKS];
static int current;

FRAME static void yield(void) { swapcontext(&contexts[current], &home); }

FRAME static void in_alpha(void) {
  for (;; yield()) compute_for(2500);
}
FRAME static void in_beta(void) {
  for (;; yield()) compute_for(1500);
}
FRAME static void in_gamma(void) {
  for (;; yield()) compute_for(1000);
}
FRAME static void stay_parked(void) {
  for (;;) yield();
}

FRAME static void start(void (*body)(void)) {
  ucontext_t* context = &contexts[current];
  getcontext(context);
  context->uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
  makecontext(context, body, 0);
  swapcontext(&home, context);
}

static void shares(void) {
  static void (*const kBodies[COMPUTING])(void) = {in_alpha, in_beta, in_gamma};
  static long taken[COMPUTING];
  for (current = 0; current < TASKS; ++current) {
    start(current < COMPUTING ? kBodies[current] : stay_parked);
  }
  say_ready();
  for (current = 0; !is_over; current = (current + 1) % COMPUTING) {
    taken[current] -= cpu_microseconds();
    swapcontext(&home, &contexts[current]);
    taken[current] += cpu_microseconds();
  }
  printf("in_alpha %ld\nin_beta %ld\nin_gamma %ld\n", taken[0], taken[1], taken[2]);
}

static void freed(void) {
  for (current = 0; current < TASKS; ++current) start(stay_parked);
  for (int index = 1; index <= 3; ++index) free(contexts[index].uc_stack.ss_sp);
  say_ready();
  while (!is_over) usleep(10000);
}

static void reads(void) {
  static char bytes[16 << 20];
  const int source = open("/dev/urandom", O_RDONLY);
  for (int count = 0; !is_over; ++count) {
    if (read(source, bytes, sizeof bytes) != sizeof bytes && !is_over) ++cut_short;
    if (count == 2) say_ready();
  }
  printf("cut_short %d\n", cut_short);
}

static void traced(void) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  if (fork() == 0) {
    if (ptrace(PTRACE_SEIZE, getppid(), 0, 0) == 0) say_ready();
    pause();
  }
  while (!is_over) compute_for(1000);
}

static void large(void) {
  const size_t size = 512 << 20;
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(memory, 1, size);
  say_ready();
  while (!is_over) usleep(10000);
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  signal(SIGUSR1, end);
  if (strcmp(arguments[1], "calls") == 0) calls();
  if (strcmp(arguments[1], "sparse") == 0) sparse();
  if (strcmp(arguments[1], "shares") == 0) shares();
  if (strcmp(arguments[1], "traced") == 0) traced();
  if (strcmp(arguments[1], "freed") == 0) freed();
  if (strcmp(arguments[1], "reads") == 0) reads();
  if (strcmp(arguments[1], "large") == 0) large();
  return is_over ? 0 : 2;
}
