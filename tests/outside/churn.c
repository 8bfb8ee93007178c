// churn MECHANISM SEED ENDING: a scheduler that fills its pooled stacks with stale frames.
//
// 400 tasks wander through random calls, direct and indirect, with large frames that they do not
// clear. They park at every depth, and their stacks are used again when they finish. Then 60 stay
// in wait_forever(), twelve under each of 1 to 5 frames of descend(), while 40 stacks lie in the
// pool as finished tasks left them. It prints "ready" and goes on to its ending:
//
//   sleep     the scheduler waits          block     one more task waits in the kernel
//   spin      one more task computes       switch    the 60 wander on for ever
//   crash     one more task faults         overflow  one more task runs out of stack
//   null      one more task calls null      thread    as `block`, with all of it on a second thread
//   torn      the scheduler computes, and two in three of the 60 have the record of their wait
//             before last, which is what a reader gets if a task runs between two of its reads
#undef _FORTIFY_SOURCE  // Its longjmp refuses to go to another stack.
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "../switches/routines.h"
#include "../switches/work.h"

enum { STAYING = 60, STACKS = 100, PASSING = 340, STACK_BYTES = 1 << 17, GUARD_BYTES = 1 << 16 };

typedef enum {
  PUSHING,
  RECORDS,
  HANDING,
  INLINED,
  POINTER,
  HIDING,
  OWN_JUMPS,
  LIBC_JUMPS,
  SIGNAL_JUMPS,
  UCONTEXT,
  RETURNING,
  MECHANISMS
} Mechanism;
static const char* const kNames[MECHANISMS] = {
    "pushing",   "records",    "handing",      "inlined",  "pointer",  "hiding",
    "own-jumps", "libc-jumps", "signal-jumps", "ucontext", "returning"};
static const uintptr_t kSecret = 0x5a5a5a5a5a5a5a5a;

typedef struct {
  Record record;
  sigjmp_buf buffer;
  ucontext_t user;
  char* fresh_stack;  // Until it has been entered.
} Context;

// The record of a finished task stays as it was, until its stack is used again.
typedef struct Task {
  Context context;
  char* stack;
  void (*body)(struct Task*);
  int depth;
  int is_alive;
  int has_settled;
} Task;

static Mechanism mechanism;
static const char* ending;
static unsigned seed;
static Context home;
static Task tasks[STACKS];
static Task* resumed;
static Context* last_saved;
static void (*volatile swap_by_pointer)(void**, void*) = swap_pushing;

static void (*volatile never_set)(void);

static int draw(int limit) { return rand_r(&seed) % limit; }

// As QEMU does, it borrows makecontext to get on to a new stack.
FRAME static void enter_by_ucontext(void* stack) {
  ucontext_t here;
  ucontext_t there;
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
  there.uc_link = NULL;
  makecontext(&there, (void (*)(void))task_main, 0);
  swapcontext(&here, &there);
}

FRAME static void switch_by_jumps(Context* from, Context* to) {
  char* const stack = to->fresh_stack;
  to->fresh_stack = NULL;
  if (mechanism == OWN_JUMPS) {
    if (own_setjmp(&from->record) == 0) own_longjmp(&to->record);
  } else if (mechanism == LIBC_JUMPS) {
    if (_setjmp(from->buffer) != 0) return;
    if (stack != NULL) launch_on(stack + STACK_BYTES, task_main);
    _longjmp(to->buffer, 1);
  } else {
    if (sigsetjmp(from->buffer, 0) != 0) return;
    if (stack != NULL) enter_by_ucontext(stack);
    siglongjmp(to->buffer, 1);
  }
}

static void* scrambled(void* pointer) { return (void*)((uintptr_t)pointer ^ kSecret); }

// No plain pointer to a parked stack is left: whoever runs next scrambles the one just saved.
static void hide_last_saved(void) { last_saved->record.sp = scrambled(last_saved->record.sp); }

FRAME static void switch_and_hide(Context* from, Context* to) {
  last_saved = from;
  swap_pushing(&from->record.sp, scrambled(to->record.sp));
  hide_last_saved();
}

FRAME static void switch_between(Context* from, Context* to) {
  switch (mechanism) {
    case PUSHING: swap_pushing(&from->record.sp, to->record.sp); break;
    case RECORDS: swap_records(&from->record, &to->record); break;
    case HANDING: to->record.sp = swap_handing(to->record.sp); break;
    case INLINED: swap_inlined(&from->record, &to->record); break;
    case POINTER: swap_by_pointer(&from->record.sp, to->record.sp); break;
    case HIDING: switch_and_hide(from, to); break;
    case UCONTEXT:
    case RETURNING: swapcontext(&from->user, &to->user); break;
    default: switch_by_jumps(from, to);
  }
}

FRAME static void yield(Task* self) { switch_between(&self->context, &home); }

static void wander(Task* self, int depth);

FRAME static void under_small_frame(Task* self, int depth) { wander(self, depth); }

FRAME static void under_large_frame(Task* self, int depth) {
  char never_cleared[1500];
  __asm__ volatile("" : : "r"(never_cleared) : "memory");
  wander(self, depth);
}

FRAME static void under_sized_frame(Task* self, int depth) {
  char never_cleared[1 + draw(600)];
  __asm__ volatile("" : : "r"(never_cleared) : "memory");
  wander(self, depth);
}

FRAME static void under_error_handler(Task* self, int depth) {
  jmp_buf handler;
  if (setjmp(handler) == 0) wander(self, depth);
}

// Overwrites some frames, and leaves those below them.
FRAME static void scribble(void) {
  uintptr_t words[1 + draw(40)];
  const uintptr_t junk[] = {0, 1, (uintptr_t)words, (uintptr_t)wander};
  for (size_t index = 0; index < sizeof words / sizeof *words; ++index)
    words[index] = junk[draw(4)];
  __asm__ volatile("" : : "r"(words) : "memory");
}

FRAME static void wander(Task* self, int depth) {
  static void (*volatile const kWays[])(Task*, int) = {under_small_frame, under_large_frame,
                                                       under_sized_frame, under_error_handler};
  if (depth == 0) return yield(self);
  switch (draw(6)) {
    case 0: under_small_frame(self, depth - 1); break;
    case 1: under_large_frame(self, depth - 1); break;
    case 2: under_error_handler(self, depth - 1); break;
    default: kWays[draw(4)](self, depth - 1);
  }
  if (draw(4) == 0) scribble();
  if (draw(4) == 0) yield(self);
}

FRAME static void pass_by(Task* self) {
  for (int steps = draw(4); steps > 0; --steps) wander(self, draw(7));
}

FRAME static void wait_forever(Task* self) {
  self->has_settled = 1;
  for (;;) {
    yield(self);
    pass_by(self);
  }
}

FRAME static void descend(Task* self, int depth) {
  char never_cleared[300];
  __asm__ volatile("" : : "r"(never_cleared) : "memory");
  if (depth == 0) wait_forever(self);
  if (depth > 0) descend(self, depth - 1);
}

FRAME static void stay(Task* self) {
  pass_by(self);
  descend(self, self->depth);
}

static void say_ready(void) {
  puts("ready");
  fflush(stdout);
}

FRAME static void overflow(int depth) {
  if (depth >= 0) overflow(depth + 1);
}

FRAME static void end_in_task(Task* self) {
  pass_by(self);
  self->has_settled = 1;
  yield(self);
  say_ready();
  if (strcmp(ending, "crash") == 0) *(volatile int*)(self->stack - 8) = 1;
  if (strcmp(ending, "null") == 0) never_set();
  if (strcmp(ending, "overflow") == 0) overflow(0);
  while (strcmp(ending, "spin") == 0) __asm__ volatile("");
  for (;;) pause();
}

FRAME void task_main(void* handed) {
  Task* self = resumed;
  if (mechanism == HANDING) home.record.sp = handed;
  if (mechanism == HIDING) hide_last_saved();
  self->body(self);
  self->is_alive = 0;
  if (mechanism == RETURNING) return;
  yield(self);
  abort();
}

FRAME static void prepare_ucontext(Task* task) {
  ucontext_t* user = &task->context.user;
  getcontext(user);
  user->uc_stack = (stack_t){.ss_sp = task->stack, .ss_size = STACK_BYTES};
  user->uc_link = &home.user;
  makecontext(user, (void (*)(void))task_main, 0);
}

static void start(Task* task, void (*body)(Task*)) {
  void (**top)(void) = (void (**)(void))(task->stack + STACK_BYTES);
  Record* record = &task->context.record;
  top[-1] = start_task;
  *record = (Record){.sp = top, .pc = start_task};
  if (mechanism == PUSHING || mechanism == POINTER || mechanism == HIDING) {
    record->sp = top - PUSHED_WORDS;
  }
  if (mechanism == HANDING) record->sp = top - HANDED_WORDS;
  if (mechanism == HIDING) record->sp = scrambled(record->sp);
  if (mechanism >= UCONTEXT) prepare_ucontext(task);
  task->context.fresh_stack = task->stack;
  task->body = body;
  task->is_alive = 1;
}

FRAME static void resume(Task* task) {
  resumed = task;
  switch_between(&home, &task->context);
}

// Returns once every task has finished or settled.
FRAME static void churn(void) {
  int passing = PASSING;
  int staying = STAYING;
  for (int busy = 1; busy || passing + staying > 0;) {
    busy = 0;
    for (Task* task = tasks; task != tasks + STACKS; ++task) {
      if (!task->is_alive && passing + staying > 0 && draw(2) == 0) {
        const int stays = draw(passing + staying) < staying;
        task->depth = staying % 5;
        --*(stays ? &staying : &passing);
        start(task, stays ? stay : pass_by);
      }
      if (!task->is_alive || task->has_settled) continue;
      resume(task);
      busy = 1;
    }
  }
}

static void tear_records(void) {
  for (Task* task = tasks; task != tasks + STACKS; ++task) {
    if (!task->is_alive) continue;
    for (int turns = draw(20); turns > 0; --turns) resume(task);
    const Context earlier = task->context;
    resume(task);
    if ((task - tasks) % 3 != 0) task->context = earlier;
  }
  say_ready();
  for (;;) __asm__ volatile("");
}

FRAME static void* schedule(void* unused) {
  char* memory = mmap(NULL, (size_t)STACKS * (STACK_BYTES + GUARD_BYTES), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (Task* task = tasks; task != tasks + STACKS; ++task, memory += STACK_BYTES) {
    mprotect(memory, GUARD_BYTES, PROT_NONE);
    task->stack = memory += GUARD_BYTES;
  }
  churn();
  if (strcmp(ending, "torn") == 0) tear_records();
  if (strcmp(ending, "sleep") == 0 || strcmp(ending, "switch") == 0) say_ready();
  while (strcmp(ending, "sleep") == 0) pause();
  while (strcmp(ending, "switch") == 0) {
    Task* task = &tasks[draw(STACKS)];
    if (task->is_alive) resume(task);
  }
  Task* last = tasks;
  while (last->is_alive) ++last;
  start(last, end_in_task);
  while (!last->has_settled) resume(last);
  resume(last);
  return unused;
}

int main(int count, char** arguments) {
  while (count == 4 && mechanism < MECHANISMS && strcmp(arguments[1], kNames[mechanism]) != 0) {
    ++mechanism;
  }
  if (count != 4 || mechanism == MECHANISMS) return 2;
  seed = (unsigned)strtoul(arguments[2], NULL, 10);
  ending = arguments[3];
  if (strcmp(ending, "thread") != 0) schedule(NULL);
  pthread_t other;
  pthread_create(&other, NULL, schedule, NULL);
  return pthread_join(other, NULL);
}
