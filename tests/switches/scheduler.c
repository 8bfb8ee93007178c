// own-scheduler MECHANISM [threads|remapping]: a scheduler that tells the profiler nothing.
//
// Twenty tasks wait in wait_at_gate(). One computes in crunch() and one in grind(), by turns. With
// `threads`, those two change between two threads at every turn. With `remapping`, another thread
// keeps taking the kernel's lock on the memory map. It prints a sum of what each task kept in its
// registers, and exits with 7. As a plugin, it has work() instead of main().
#undef _FORTIFY_SOURCE  // Its longjmp refuses to go to another stack.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "routines.h"
#include "work.h"

enum { WAITERS = 20, TASKS = WAITERS + 2, TURNS = 50, TURN_US = 3000, STACK_BYTES = 1 << 16 };

typedef enum {
  PUSHING,
  RECORDS,
  HANDING,
  INLINED,
  SCRAMBLING,
  OWN_JUMPS,
  LIBC_JUMPS,
  SIGNAL_JUMPS,
  MECHANISMS
} Mechanism;
static const uintptr_t kSecret = 0x5a5a5a5a5a5a5a5a;

typedef struct {
  Record record;
  sigjmp_buf buffer;
  char* fresh_stack;  // Until it has been entered.
} Context;

typedef struct {
  Context context;
  Context* home;
  unsigned long sum;
} Task;

static Mechanism mechanism;
static Task tasks[TASKS];
static _Alignas(16) char stacks[TASKS][STACK_BYTES];
static _Thread_local Task* resumed;
static pthread_barrier_t turn_ends;

static void prepare(Context* context, char* stack) {
  void (**top)(void) = (void (**)(void))(stack + STACK_BYTES);
  top[-1] = start_task;
  context->fresh_stack = stack;
  context->record = (Record){.sp = top, .pc = start_task};
  if (mechanism == PUSHING || mechanism == SCRAMBLING) context->record.sp = top - PUSHED_WORDS;
  if (mechanism == HANDING) context->record.sp = top - HANDED_WORDS;
  if (mechanism == SCRAMBLING) {
    context->record.sp = (void*)((uintptr_t)context->record.sp ^ kSecret);
  }
}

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

FRAME static void switch_between(Context* from, Context* to) {
  switch (mechanism) {
    case PUSHING: swap_pushing(&from->record.sp, to->record.sp); break;
    case RECORDS: swap_records(&from->record, &to->record); break;
    case HANDING: to->record.sp = swap_handing(to->record.sp); break;
    case INLINED: swap_inlined(&from->record, &to->record); break;
    case SCRAMBLING: swap_scrambling(&from->record.sp, to->record.sp, kSecret); break;
    default: switch_by_jumps(from, to);
  }
}

FRAME static void yield(Task* self) {
  if (mechanism != HANDING) {
    switch_between(&self->context, self->home);
    return;
  }
  // It may be resumed from another home than it left for.
  void* const handed = swap_handing(self->home->record.sp);
  self->home->record.sp = handed;
}

FRAME static void fail_below(int depth, jmp_buf handler) {
  if (depth == 0) longjmp(handler, 1);
  if (depth > 0) fail_below(depth - 1, handler);
}

// A jump that stays on its stack is no switch.
FRAME static void survive_an_error(void) {
  jmp_buf handler;
  if (setjmp(handler) == 0) fail_below(5, handler);
}

FRAME static void crunch(void) { compute_for(TURN_US); }
FRAME static void grind(void) { compute_for(TURN_US); }

FRAME static void take_turns(Task* self, void (*work)(void)) {
  double scaled = 1;
  for (unsigned long a = 1, b = 2, c = 3;; a += b, b ^= c * a, c += 7) {
    work();
    survive_an_error();
    scaled *= 1.25;
    self->sum += a + b + c + (unsigned long)scaled;
    yield(self);
  }
}

FRAME static void wait_at_gate(Task* self) {
  for (unsigned long index = (unsigned long)(self - tasks);; index *= 3) {
    self->sum += index;
    yield(self);
  }
}

FRAME static void descend(Task* self, long depth) {
  if (depth == 0) wait_at_gate(self);
  if (depth > 0) descend(self, depth - 1);
}

FRAME void task_main(void* handed) {
  Task* self = resumed;
  if (mechanism == HANDING) self->home->record.sp = handed;
  const long index = self - tasks;
  if (index < WAITERS) descend(self, index);
  take_turns(self, index == WAITERS ? crunch : grind);
}

FRAME static void resume(Task* task) {
  Context home = {0};
  task->home = &home;
  resumed = task;
  switch_between(&home, &task->context);
  task->home = NULL;
}

static void wake_waiters(void) {
  for (int index = 0; index < WAITERS; ++index) resume(&tasks[index]);
}

FRAME static void run_turns(int side) {
  for (int turn = 0; turn < TURNS; ++turn) {
    resume(&tasks[WAITERS + (turn + side) % 2]);
    pthread_barrier_wait(&turn_ends);
  }
}

static void* run_other_side(void* unused) {
  run_turns(1);
  wake_waiters();
  return unused;
}

FRAME static void schedule(int has_two_threads) {
  for (int index = 0; index < TASKS; ++index) prepare(&tasks[index].context, stacks[index]);
  pthread_barrier_init(&turn_ends, NULL, has_two_threads ? 2 : 1);
  wake_waiters();
  pthread_t other;
  if (has_two_threads) pthread_create(&other, NULL, run_other_side, NULL);
  run_turns(0);
  if (has_two_threads) {
    pthread_join(other, NULL);
  } else {
    run_other_side(NULL);
  }
  unsigned long sum = 0;
  for (int index = 0; index < TASKS; ++index) sum = sum * 31 + tasks[index].sum;
  printf("sum %lx\n", sum);
}

#ifdef PLUGIN
void work(void) { schedule(0); }
#else
static const char* const kNames[MECHANISMS] = {"pushing",    "records",     "handing",
                                               "inlined",    "scrambling",  "own-jumps",
                                               "libc-jumps", "signal-jumps"};

static void* keep_remapping(void* unused) {
  const size_t size = 64 << 20;
  void* memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, size, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < size; at += 4096) (void)((volatile char*)memory)[at];
  for (int turn = 0; mprotect(memory, size, turn % 2 == 0 ? PROT_NONE : PROT_READ) == 0; ++turn) {
    usleep(100);
  }
  return unused;
}

int main(int count, char** arguments) {
  while (count > 1 && mechanism < MECHANISMS && strcmp(arguments[1], kNames[mechanism]) != 0) {
    ++mechanism;
  }
  if (count < 2 || mechanism == MECHANISMS) return 2;
  const int remaps = count > 2 && strcmp(arguments[2], "remapping") == 0;
  pthread_t remapper;
  if (remaps) pthread_create(&remapper, NULL, keep_remapping, NULL);
  schedule(count > 2 && !remaps);
  return 7;
}
#endif
