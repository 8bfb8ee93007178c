// shared-stack MECHANISM: three tasks take turns on one stack, and are copied out and in again.
//
// Each computes and then parks under a function of its own: in_red(), in_green() or in_blue(). The
// frames of those have the same size and place, so a stack that is read at the wrong time is whole,
// and another task's. MECHANISM is `ucontext`, `records` or `pushing`, and tells the profiler
// nothing; or `hooks`; or `hooks-and-copies`, which also says where each copy lies.
#include <fiberscope/hooks.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <ucontext.h>
#include <unistd.h>

#include "routines.h"
#include "work.h"

enum { TASKS = 3, TURNS = 40, TURN_US = 2500, STACK_BYTES = 1 << 17, DEEP_BYTES = 1 << 15 };

typedef struct {
  ucontext_t context;
  Record record;
  fiberscope_task* handle;
  char copy[STACK_BYTES];
} Task;

static _Alignas(16) char stack[STACK_BYTES];
static Task home, tasks[TASKS], *current;
static bool by_ucontext, by_pushing, has_hooks, tells_copies;
static int turns_taken;

FRAME static void switch_between(Task* from, Task* to) {
  if (has_hooks) fiberscope_switch_begin();
  if (by_ucontext) {
    swapcontext(&from->context, &to->context);
  } else if (by_pushing) {
    swap_pushing(&from->record.sp, to->record.sp);
  } else {
    swap_records(&from->record, &to->record);
  }
  if (has_hooks) fiberscope_switch_end(from->handle);
}

// With `hooks-and-copies` its frame is larger than the profiler would copy by itself.
FRAME static void take_turns(void) {
  volatile char frame[tells_copies ? DEEP_BYTES : 1];
  for (frame[0] = 0; frame[0] == 0; ++turns_taken) {
    compute_for(TURN_US);
    switch_between(current, &home);
  }
}

FRAME static void in_red(void) { take_turns(); }
FRAME static void in_green(void) { take_turns(); }
FRAME static void in_blue(void) { take_turns(); }

FRAME void task_main(void* unused) {
  (void)unused;
  static void (*const bodies[TASKS])(void) = {in_red, in_green, in_blue};
  if (has_hooks) fiberscope_switch_end(current->handle);
  bodies[current - tasks]();
}

static void prepare(Task* task) {
  static const char* const names[TASKS] = {"red", "green", "blue"};
  const fiberscope_task_info info = {
      .size = sizeof info, .name = names[task - tasks], .stack = stack, .stack_size = sizeof stack};
  if (has_hooks) task->handle = fiberscope_task_create(&info);
  task->record = (Record){.sp = stack + sizeof stack, .pc = start_task};
  if (by_pushing) {
    void (**top)(void) = task->record.sp;
    top[-1] = start_task;
    task->record.sp = top - PUSHED_WORDS;
  }
  if (!by_ucontext) return;
  getcontext(&task->context);
  task->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&task->context, (void (*)(void))task_main, 0);
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  by_ucontext = strcmp(arguments[1], "ucontext") == 0;
  by_pushing = strcmp(arguments[1], "pushing") == 0;
  has_hooks = strncmp(arguments[1], "hooks", strlen("hooks")) == 0;
  tells_copies = strcmp(arguments[1], "hooks-and-copies") == 0;
  if (has_hooks) fiberscope_worker_start("scheduler");
  for (int turn = 0; turn < TURNS * TASKS; ++turn) {
    current = &tasks[turn % TASKS];
    if (turn < TASKS) {
      prepare(current);
    } else {
      // Nothing shows that the stack is shared before this first copy back. A task that has not
      // been walked by then is walked in the copy; see the limits in docs/programs.md.
      if (turn == TASKS) usleep(100000);
      memcpy(stack, current->copy, sizeof stack);
    }
    switch_between(&home, current);
    memcpy(current->copy, stack, sizeof stack);
    if (tells_copies)
      fiberscope_task_stack_copy(current->handle, stack, current->copy, sizeof stack);
  }
  printf("%d turns\n", turns_taken);
  return 0;
}
