// busy-shares SCENARIO [NUMBER]: workloads that print what a profile of them must say, by their own
// clock or by the kernel's count.
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"

static const long kSecond = 1000000000;
static int null_file;

FRAME static void in_kernel_wrapped(void) { require(write(null_file, "", 1) == 1, "write"); }
FRAME static void in_kernel_raw(void) { syscall(SYS_write, null_file, "", 1); }
FRAME static void in_kernel_faulting(void) {
  static volatile char* page;
  if (page == NULL)
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *page = 1;
  madvise((void*)page, 4096, MADV_DONTNEED);
}

// The call is made so many times in a row that it takes a good part of the time.
static void alternate(long every_us, void (*call)(void)) {
  null_file = open("/dev/null", O_WRONLY);
  // What a reading of the clock takes, from the quickest of several tries.
  long clock_ns = kSecond;
  for (int attempt = 0; attempt < 20; ++attempt) {
    const long start = now_ns();
    for (int reading = 0; reading < 100; ++reading) now_ns();
    const long each = (now_ns() - start) / 100;
    if (each < clock_ns) clock_ns = each;
  }
  long calling_ns = 0;
  long all_ns = 0;
  for (long last = now_ns(); all_ns < 2 * kSecond;) {
    spin_for(every_us * 1000);
    const long before = now_ns();
    for (long count = 0; count < (2 + every_us) / 5; ++count) call();
    const long after = now_ns();
    // Longer than this, it has lost its core.
    if (after - last < (2 * every_us + 30) * 1000) {
      calling_ns += after - before - clock_ns;
      all_ns += after - last;
    }
    last = after;
  }
  printf("percent %f\n", 100.0 * (double)calling_ns / (double)all_ns);
}

static void calls_wrapped(long every_us) { alternate(every_us, in_kernel_wrapped); }
static void calls_raw(long every_us) { alternate(every_us, in_kernel_raw); }
static void faults(long every_us) { alternate(every_us, in_kernel_faulting); }

FRAME static void between_calls(long ns) { spin_for(ns); }

// Each call computes in the kernel for so long, and a few milliseconds in user mode follow it.
static void long_calls(long call_ms) {
  enum { PIECE = 1 << 20, MOST_PIECES = 1024, TRIAL = 8, CALLS = 16 };
  static char room[PIECE];
  static struct iovec pieces[MOST_PIECES];
  for (int index = 0; index < MOST_PIECES; ++index) pieces[index] = (struct iovec){room, PIECE};
  const int source = open("/dev/urandom", O_RDONLY);
  const long before_us = cpu_microseconds();
  require(readv(source, pieces, TRIAL) > 0, "readv");
  const long wanted = TRIAL * call_ms * 1000 / (cpu_microseconds() - before_us) + 1;
  for (long call = 0; call < CALLS; ++call) {
    require(readv(source, pieces, wanted < MOST_PIECES ? (int)wanted : MOST_PIECES) > 0, "readv");
    between_calls(4000000 + call * 200000);
  }
}

static void naps(long unused) {
  (void)unused;
  for (const long end = now_ns() + 2 * kSecond; now_ns() < end; usleep(80)) spin_for(20000);
  printf("awake_ms %f\n", awake_ms());
}

static long crowd_ends_at;

// Worker ids follow the order of creation.
static void* stay_busy(void* id) {
  spin_for(crowd_ends_at - now_ns());
  printf("%ld %f\n", (long)id, awake_ms());
  return NULL;
}

static void* nap_often(void* id) {
  usleep((unsigned)(long)id * 50);
  for (; now_ns() < crowd_ends_at; usleep(20000)) spin_for(20000);
  printf("%ld %f\n", (long)id, awake_ms());
  return NULL;
}

static void run_crowd(long busy, long napping) {
  static pthread_t threads[1024];
  crowd_ends_at = now_ns() + 3 * kSecond;
  for (long index = 0; index < busy + napping; ++index) {
    pthread_create(&threads[index], NULL, index < busy ? stay_busy : nap_often, (void*)(index + 1));
  }
  for (long index = 0; index < busy + napping; ++index) pthread_join(threads[index], NULL);
}

static void busy_threads(long count) { run_crowd(count, 0); }
static void napping_threads(long count) { run_crowd(1, count); }

enum { FIBERS = 50 };
static ucontext_t home, fibers[FIBERS];
static int current;
static long lifetimes_ns;

static void make_fiber(int index, void (*body)(void)) {
  static char stacks[FIBERS][16384];
  fibers[index].uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof stacks[index]};
  fibers[index].uc_link = &home;
  makecontext(&fibers[index], body, 0);
}

static void short_request(void) {
  spin_for(1000);
  swapcontext(&fibers[current], &home);
  spin_for(1000);
  lifetimes_ns += now_ns();
}

FRAME static void get_contexts(void) {
  for (volatile int index = 0; index < FIBERS; ++index) getcontext(&fibers[index]);
}

static void short_tasks(long unused) {
  (void)unused;
  get_contexts();
  for (const long end = now_ns() + 3 * kSecond; now_ns() < end; spin_for(300000)) {
    for (current = 0; current < FIBERS; ++current) {
      make_fiber(current, short_request);
      lifetimes_ns -= now_ns();
    }
    for (current = 0; current < FIBERS; ++current) swapcontext(&home, &fibers[current]);
    for (current = 0; current < FIBERS; ++current) swapcontext(&home, &fibers[current]);
  }
  printf("lifetimes_ms %f\n", (double)lifetimes_ns / 1e6);
}

FRAME static void yield_for_ever(void) {
  for (;;) swapcontext(&fibers[current], &home);
}

static void quick_switches(long count) {
  get_contexts();
  for (current = 0; current < count; ++current) make_fiber(current, yield_for_ever);
  for (const long end = now_ns() + kSecond; now_ns() < end;) {
    for (current = 0; current < count; ++current) swapcontext(&home, &fibers[current]);
  }
}

static void sleeps(long ms) { usleep((unsigned)ms * 1000); }

static sigjmp_buf timed_out;
static void on_alarm(int number) { siglongjmp(timed_out, number); }

FRAME static void read_with_timeout(void) {
  int ends[2];
  char byte = 0;
  if (pipe(ends) != 0 || sigsetjmp(timed_out, 1) != 0) return;
  ualarm(20000, 0);
  require(read(ends[0], &byte, 1) < 0, "read");
}

FRAME static void wait_unwrapped(void) {
  syscall(SYS_nanosleep, &(struct timespec){0, 300000000}, NULL);
}

static void jumps_out_of_a_call(long unused) {
  (void)unused;
  signal(SIGALRM, on_alarm);
  read_with_timeout();
  wait_unwrapped();
}

FRAME static void slow_callback(long ms) { spin_for(ms * 1000000); }

static void stalls_its_loop(long ms) {
  const int loop = epoll_create1(0);
  for (int turn = 0; turn < 20; ++turn) {
    epoll_wait(loop, &(struct epoll_event){0}, 1, 10);
    if (turn == 10) slow_callback(ms);
  }
}

// A burst of work between two long sleeps.
static void wakes_from_idle(long ms) {
  usleep(1000000);
  const double before = awake_ms();
  const long before_us = cpu_microseconds();
  slow_callback(ms);
  printf("cpu_ms %f\n", (double)(cpu_microseconds() - before_us) / 1e3);
  printf("awake_ms %f\n", awake_ms() - before);
  usleep(100000);
}

// They differ, or the compiler would make them one.
FRAME static void first_kind(void) { compute_for(20000); }
FRAME static void second_kind(void) { compute_for(20001); }

static void* spin_for_ever(void* unused) {
  for (;;) spin_for(1000000);
  return unused;
}

// Two kinds of work take turns, with a long sleep after each, beside threads that want the core.
static void changes_its_work(long turns) {
  for (int rival = 0; rival < 3; ++rival) {
    pthread_create(&(pthread_t){0}, NULL, spin_for_ever, NULL);
  }
  for (long turn = 0; turn < turns; ++turn) {
    (turn % 2 == 0 ? first_kind : second_kind)();
    usleep(300000);
  }
}

static void* serve_briefly(void* sleep_us) {
  if (sleep_us != NULL) usleep((unsigned)(long)sleep_us);
  const long before = cpu_microseconds();
  compute_for(10000);
  return (void*)(cpu_microseconds() - before);
}

// One thread for each request, in a server that is mostly idle.
static void has_short_threads(long sleep_ms) {
  long all_us = 0;
  for (int request = 0; request < 5; ++request) {
    if (sleep_ms == 0) usleep(700000);
    pthread_t thread;
    void* used_us = NULL;
    pthread_create(&thread, NULL, serve_briefly, (void*)(sleep_ms * 1000));
    pthread_join(thread, &used_us);
    all_us += (long)used_us;
  }
  printf("cpu_ms %f\n", (double)all_us / 1e3);
}

int main(int count, char** words) {
  static const Scenario kAll[] = {SCENARIO(calls_wrapped),
                                  SCENARIO(calls_raw),
                                  SCENARIO(faults),
                                  SCENARIO(long_calls),
                                  SCENARIO(naps),
                                  SCENARIO(busy_threads),
                                  SCENARIO(napping_threads),
                                  SCENARIO(short_tasks),
                                  SCENARIO(quick_switches),
                                  SCENARIO(sleeps),
                                  SCENARIO(jumps_out_of_a_call),
                                  SCENARIO(stalls_its_loop),
                                  SCENARIO(wakes_from_idle),
                                  SCENARIO(has_short_threads),
                                  SCENARIO(changes_its_work)};
  return run_scenario(kAll, sizeof kAll, count, words);
}
