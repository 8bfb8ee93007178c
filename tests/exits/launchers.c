// Small schedulers that differ in how a task ends, and tasks that wait where one might be taken to
// have ended. `launchers NAME` starts kEach tasks that wait and kEach that finish, and then sleeps.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

enum { kEach = 4, kStackBytes = 128 << 10 };

// Boost.Context's, linked statically.
typedef struct {
  void* context;
  void* data;
} Transfer;
Transfer jump_fcontext(void* to, void* data);
void* make_fcontext(void* top, size_t size, void (*entry)(Transfer));

static ucontext_t scheduler;
static ucontext_t* current;
static void* back;  // The scheduler's fcontext. Null while the task is a ucontext.
static void (*volatile body)(void);
static volatile int counted;

KEPT static void yield(void) {
  if (back != NULL) {
    back = jump_fcontext(back, NULL).context;
  } else {
    swapcontext(current, &scheduler);
  }
  ++counted;
}

KEPT static void finishes(void) { ++counted; }
KEPT static void waits_once(void) {
  yield();
  ++counted;
}
KEPT static void watchdog(void) {
  yield();
  abort();
}
KEPT static void polls_for_ever(void) {
  static void (*volatile poll)(void) = finishes;
  for (;;) {
    poll();
    yield();
  }
}

static void ends_with_swap(void) {
  body();
  ++counted;
  swapcontext(current, &scheduler);
}
static void ends_with_yield(void) {
  body();
  yield();
}
static void aborts_after_swap(void) {
  body();
  yield();
  abort();
}
static void yields_for_ever(void) {
  body();
  for (;;) yield();
}
static void pooled(void) {
  for (;;) {
    body();
    yield();
  }
}
static void fcontext_returns(Transfer from) {
  back = from.context;
  body();
  yield();
}
// The compiler sees the body, so there is no call through a pointer.
static void fcontext_inlined(Transfer from) {
  back = from.context;
  if (body != finishes) waits_once();
  yield();
  __builtin_trap();
}
static void fcontext_pooled(Transfer from) {
  back = from.context;
  for (;;) {
    body();
    yield();
  }
}

// These are the program's own entry functions, and all of their tasks wait.
static void goes_on_after_virtual_call(void) {
  body();
  yield();
  puts("done");
}
static void only_parks(void) {
  swapcontext(current, &scheduler);
  abort();
}
static void parks_in_tail_call(void) { swapcontext(current, &scheduler); }
static void exits_when_woken(void) {
  yield();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the program has one thread.
  exit(0);
}

static void exits_at_once_when_woken(void) {
  finishes();
  yield();
  _exit(0);
}
static void counts_after_virtual_call(void) {
  static void (*volatile prepare)(void) = finishes;
  prepare();
  for (;;) {
    ++counted;
    yield();
  }
}

static const struct {
  const char* name;
  void (*of_ucontext)(void);
  void (*of_fcontext)(Transfer);
} kLaunchers[] = {
    {"ends_with_swap", ends_with_swap, NULL},
    {"ends_with_yield", ends_with_yield, NULL},
    {"aborts_after_swap", aborts_after_swap, NULL},
    {"yields_for_ever", yields_for_ever, NULL},
    {"pooled", pooled, NULL},
    {"fcontext_returns", NULL, fcontext_returns},
    {"fcontext_inlined", NULL, fcontext_inlined},
    {"fcontext_pooled", NULL, fcontext_pooled},
    {"goes_on_after_virtual_call", goes_on_after_virtual_call, NULL},
    {"only_parks", only_parks, NULL},
    {"parks_in_tail_call", parks_in_tail_call, NULL},
    {"exits_when_woken", exits_when_woken, NULL},
    {"exits_at_once_when_woken", exits_at_once_when_woken, NULL},
    {"counts_after_virtual_call", counts_after_virtual_call, NULL},
};

KEPT static void start(size_t launcher, void (*task_body)(void)) {
  static ucontext_t contexts[2 * kEach];
  static char stacks[2 * kEach][kStackBytes];
  static size_t started;
  char* stack = stacks[started];
  current = &contexts[started++];
  body = task_body;
  if (kLaunchers[launcher].of_fcontext != NULL) {
    jump_fcontext(make_fcontext(stack + kStackBytes, kStackBytes, kLaunchers[launcher].of_fcontext),
                  NULL);
    return;
  }
  getcontext(current);
  current->uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStackBytes};
  current->uc_link = &scheduler;
  makecontext(current, kLaunchers[launcher].of_ucontext, 0);
  swapcontext(&scheduler, current);
}

int main(int count, char** words) {
  void (*const waiting[kEach])(void) = {waits_once, waits_once, watchdog, polls_for_ever};
  for (size_t launcher = 0; launcher < sizeof kLaunchers / sizeof *kLaunchers; ++launcher) {
    if (count != 2 || strcmp(words[1], kLaunchers[launcher].name) != 0) continue;
    for (size_t index = 0; index < kEach; ++index) {
      start(launcher, waiting[index]);
      start(launcher, finishes);
    }
    usleep(150000);
    return 0;
  }
  return 2;
}
