// busy-confined SCENARIO [NUMBER]: a server that limits itself, or that has little to spare.
// busy-confined allowing|killing|lacking CALL... -- [COMMAND...]: the same under a seccomp filter.
#include <errno.h>
#include <grp.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"
#include "switches/routines.h"

FRAME static void serve(void) { compute_for(200000); }
FRAME static void rest(void) { usleep(200000); }

// Returns non-null if the wait was cut short.
FRAME static void* wait_unwrapped(void* unused) {
  (void)unused;
  const long start = now_ns();
  syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 300000000});
  return now_ns() - start < 300000000 ? "cut" : NULL;
}

static void work_as_a_server(long sleepers) {
  static pthread_t threads[512];
  for (long index = 0; index < sleepers; ++index)
    pthread_create(&threads[index], NULL, wait_unwrapped, NULL);
  serve();
  rest();
  long cut = 0;
  for (long index = 0; index < sleepers; ++index) {
    void* result = NULL;
    pthread_join(threads[index], &result);
    cut += result != NULL;
  }
  printf("cut %ld\n", cut);
}

static void changes_user(long sleepers) {
  rest();
  require(setgid(65534) == 0 && setuid(65534) == 0, "setuid");
  work_as_a_server(sleepers);
}

static void keeps_its_user(long sleepers) {
  require(setgid(getgid()) == 0 && setuid(getuid()) == 0, "setuid");
  work_as_a_server(sleepers);
}

static int is_cut_in_io_uring(long ring, long ns) {
  const struct __kernel_timespec timeout = {0, ns};
  const struct io_uring_getevents_arg wait = {.ts = (uintptr_t)&timeout};
  return syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                 &wait, sizeof wait) < 0 &&
         errno == EINTR;
}

static void waits_in_io_uring(long count) {
  const long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
  if (ring < 0) return;
  prctl(PR_SET_TIMERSLACK, 1);
  while (is_cut_in_io_uring(ring, 200000000)) continue;
  long cut = 0;
  for (; count > 0; --count) {
    spin_for(count % 8 * 1000);
    cut += is_cut_in_io_uring(ring, 3000);
  }
  printf("cut %ld\n", cut);
}

static void changes_root(long sleepers) {
  rest();
  require(chroot("/sys") == 0 && chdir("/") == 0, "chroot");
  work_as_a_server(sleepers);
}

static void lowers_limits(long sleepers) {
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
  work_as_a_server(sleepers);
}

static void forbids_signals_and_files(long sleepers) {
  setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, 0});
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0});
  work_as_a_server(sleepers);
}

static long mapped_kib(void) {
  char line[80] = "";
  FILE* file = fopen("/proc/self/statm", "re");
  require(file != NULL && fgets(line, sizeof line, file) != NULL, "statm");
  fclose(file);
  return strtol(line, NULL, 10) * (getpagesize() / 1024);
}

static void starts_threads(long count) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  usleep(20000);
  const long before = mapped_kib();
  pthread_t thread;
  for (long index = 0; index < count; ++index)
    pthread_create(&thread, &small, wait_unwrapped, NULL);
  usleep(100000);
  printf("kib_each %ld\n", (mapped_kib() - before) / count);
}

// Each path is a new stack for the profiler to remember.
FRAME static void wander(int depth, unsigned long path) {
  if (depth == 0) {
    spin_for(100000);
  } else if (path & 1) {
    wander(depth - 1, path >> 1);
  } else {
    wander(depth - 1, path >> 1);
    __asm__ volatile("nop");
  }
}

static void runs_out_of_memory(long ms) {
  setrlimit(RLIMIT_AS, &(struct rlimit){1L << 30, RLIM_INFINITY});
  for (size_t size = 1 << 24; size >= 4096;) {
    if (mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED) size /= 2;
  }
  unsigned long path = 1;
  for (const long end = now_ns() + ms * 1000000; now_ns() < end;) {
    wander(60, path = path * 6364136223846793005U + 1);
  }
  setrlimit(RLIMIT_AS, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
  serve();
}

enum { SMALL_STACK = 2048, PAINT = 0xab };
static _Alignas(16) unsigned char painted[2][2 * SMALL_STACK];
static ucontext_t home, parent, child;
static void *home_sp, *task_sp;

static void does_nothing(void) {}

static void spawns_and_yields(void) {
  static char stack[16384];
  child.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  child.uc_link = &parent;
  makecontext(&child, does_nothing, 0);
  swapcontext(&parent, &child);
  swapcontext(&parent, &home);
}

void task_main(void* unused) {
  (void)unused;
  for (;;) swap_pushing(&task_sp, home_sp);
}

static long used_of(const unsigned char* stack) {
  long untouched = 0;
  while (stack[untouched] == PAINT) ++untouched;
  return 2 * SMALL_STACK - untouched;
}

static void has_small_stacks(long unused) {
  (void)unused;
  memset(painted, PAINT, sizeof painted);
  getcontext(&child);
  getcontext(&parent);
  parent.uc_stack = (stack_t){.ss_sp = painted[0] + SMALL_STACK, .ss_size = SMALL_STACK};
  parent.uc_link = &home;
  makecontext(&parent, spawns_and_yields, 0);
  swapcontext(&home, &parent);
  swapcontext(&home, &parent);
  void (**top)(void) = (void (**)(void))(painted[1] + sizeof painted[1]);
  top[-1] = start_task;
  task_sp = top - PUSHED_WORDS;
  for (int turn = 0; turn < 3; ++turn) swap_pushing(&home_sp, task_sp);
  printf("ucontext %ld\nown_routine %ld\n", used_of(painted[0]), used_of(painted[1]));
}

static void fails_to_grow(long unused) {
  (void)unused;
  static void* volatile blocks[8];
  for (size_t index = 0; index < 8; ++index) {
    blocks[index] = malloc(16 << 20);
    require(realloc(blocks[index], PTRDIFF_MAX / 2) == NULL, "realloc");
  }
  blocks[0] = realloc(blocks[0], 32 << 20);
}

// Every thread gets the filter. Returns what follows the calls' numbers.
static char** install_filter(unsigned if_listed, unsigned otherwise, char** words) {
  static struct sock_filter code[512] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0)};
  unsigned short size = 1;
  for (; strcmp(*words, "--") != 0; ++words) {
    code[size++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
                                                (unsigned)strtol(*words, NULL, 10), 0, 1);
    code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, if_listed);
  }
  code[size++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, otherwise);
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
              syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
                      &(struct sock_fprog){size, code}) == 0,
          "seccomp");
  return words + 1;
}

int main(int count, char** words) {
  static const struct Filter {
    const char* name;
    unsigned if_listed, otherwise;
  } kFilters[] = {{"allowing", SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS},
                  {"killing", SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_ALLOW},
                  {"lacking", SECCOMP_RET_ERRNO | ENOSYS, SECCOMP_RET_ALLOW}};
  for (size_t index = 0; count > 2 && index < sizeof kFilters / sizeof *kFilters; ++index) {
    const struct Filter* filter = &kFilters[index];
    if (strcmp(words[1], filter->name) != 0) continue;
    rest();
    char** command = install_filter(filter->if_listed, filter->otherwise, words + 2);
    if (*command != NULL) require(execv(*command, command) == 0, "exec");
    work_as_a_server(2);
    return 0;
  }
  static const Scenario kAll[] = {
      SCENARIO(work_as_a_server),          SCENARIO(changes_user),   SCENARIO(keeps_its_user),
      SCENARIO(waits_in_io_uring),         SCENARIO(changes_root),   SCENARIO(lowers_limits),
      SCENARIO(forbids_signals_and_files), SCENARIO(starts_threads), SCENARIO(runs_out_of_memory),
      SCENARIO(has_small_stacks),          SCENARIO(fails_to_grow)};
  return run_scenario(kAll, sizeof kAll, count, words);
}
