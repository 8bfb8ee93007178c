// switch-oddities NAME: small schedulers, each with one unusual habit. Each leaves WAITERS tasks
// parked in waits(), and as many that are over.
#undef _FORTIFY_SOURCE  // Its longjmp refuses to go to another stack.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "routines.h"
#include "work.h"

enum { WAITERS = 4, STACK_BYTES = 1 << 16, LARGE_FRAME = 4096 };

typedef void (*Function)(void);
typedef struct {
  void* sp;
  jmp_buf buffer;
  char* stack;
  volatile int is_done;
} Task;

static Task home, tasks[2 * WAITERS], *current;
static Function body, leave;

FRAME static void waits(void) {
  for (;;) leave();
}

FRAME void task_main(void* unused) {
  (void)unused;
  body();
}

static Function* new_stack(int index) {
  current = &tasks[index];
  current->stack =
      mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return (Function*)(current->stack + STACK_BYTES);
}

FRAME static void leave_by_swap(void) { swap_pushing(&current->sp, home.sp); }

static void start_by_swap(int index, Function task_body) {
  Function* top = new_stack(index);
  top[-1] = start_task;
  body = task_body;
  leave = leave_by_swap;
  swap_pushing(&home.sp, top - PUSHED_WORDS);
}

// The routine never touches the vector registers, so its last argument is the other side's result.
static double (*volatile const swap_with_number)(void**, void*, double) =
    (double (*)(void**, void*, double))(Function)swap_pushing;

FRAME static void doubles_numbers(void) {
  for (double number = 0;;) number = 2 * swap_with_number(&current->sp, home.sp, number);
}

static void hands_over_numbers(void) {
  double sum = 0;
  for (int index = 0; index < WAITERS; ++index) {
    start_by_swap(index, waits);
    start_by_swap(WAITERS + index, doubles_numbers);
    for (int turn = 1; turn <= 4; ++turn) sum += swap_with_number(&home.sp, current->sp, turn);
    munmap(current->stack, STACK_BYTES);
  }
  printf("sum %g\n", sum);
}

static void maps_over_parked_stacks(void) {
  for (int index = 0; index < WAITERS; ++index) {
    start_by_swap(index, waits);
    start_by_swap(WAITERS + index, doubles_numbers);
    (void)mmap(current->stack, STACK_BYTES, PROT_READ | PROT_WRITE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    if (index % 2 == 1) memset(current->stack, 'x', STACK_BYTES);
  }
}

static void unmaps_parked_stacks(void) {
  for (int index = 0; index < 2 * WAITERS; ++index) start_by_swap(index, waits);
  usleep(50000);
  for (int index = 0; index < WAITERS; ++index) munmap(tasks[index].stack, STACK_BYTES);
}

FRAME static void jump_from_large_frame(void) {
  volatile char frame[LARGE_FRAME];
  frame[0] = 1;
  _longjmp(home.buffer, frame[0]);
}

FRAME static void leave_by_far_jump(void) {
  if (_setjmp(current->buffer) == 0) jump_from_large_frame();
}

FRAME static void jumps_away_for_good(void) { _longjmp(home.buffer, 1); }

FRAME static void start_by_jump(int index, Function task_body) {
  body = task_body;
  leave = leave_by_far_jump;
  Function* top = new_stack(index);
  if (_setjmp(home.buffer) == 0) launch_on(top, task_main);
}

static void saves_far_from_its_jump(void) {
  for (int index = 0; index < 2 * WAITERS; ++index) {
    start_by_jump(index, index % 2 == 0 ? waits : jumps_away_for_good);
  }
}

#ifdef __x86_64__
FRAME static void finishes(void) {}

// A body returns here, since that address was put on its stack.
FRAME __attribute__((force_align_arg_pointer)) static void task_exit(void) {
  current->is_done = 1;
  swap_pushing(&current->sp, home.sp);
  abort();
}

static void returns_into_planted_exit(void) {
  leave = leave_by_swap;
  for (int index = 0; index < 2 * WAITERS; ++index) {
    Function* top = new_stack(index) - 3;
    top[-1] = index % 2 == 0 ? waits : finishes;
    top[0] = task_exit;
    swap_pushing(&home.sp, top - PUSHED_WORDS);
  }
}

__attribute__((always_inline)) static inline void swap_inline(Record* from, Record* to) {
  __asm__ volatile(
      "mov %%rbp, 16(%0)\n lea 1f(%%rip), %%rax\n mov %%rax, 8(%0)\n mov %%rsp, (%0)\n"
      "mov (%1), %%rsp\n mov 16(%1), %%rbp\n jmp *8(%1)\n1:"
      : "+D"(from), "+S"(to)
      :
      : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "memory");
}

static Record home_record, task_record;

FRAME static void leave_inline(void) { swap_inline(&task_record, &home_record); }

FRAME static void launch_and_leave_inline(void) {
  body();
  swap_inline(&task_record, &home_record);
  abort();
}

FRAME static void switches_inline(void) {
  leave = leave_inline;
  for (volatile int index = 0; index < 2 * WAITERS; ++index) {
    body = index % 2 == 0 ? waits : finishes;
    Record fresh = {.sp = new_stack(index) - 1, .pc = launch_and_leave_inline};
    swap_inline(&home_record, &fresh);
  }
}
#endif

static const struct {
  const char* name;
  Function run;
} kHabits[] = {
    {"hands_over_numbers", hands_over_numbers},
    {"maps_over_parked_stacks", maps_over_parked_stacks},
    {"unmaps_parked_stacks", unmaps_parked_stacks},
    {"saves_far_from_its_jump", saves_far_from_its_jump},
#ifdef __x86_64__
    {"returns_into_planted_exit", returns_into_planted_exit},
    {"switches_inline", switches_inline},
#endif
};

int main(int count, char** words) {
  for (size_t habit = 0; count == 2 && habit < sizeof kHabits / sizeof *kHabits; ++habit) {
    if (strcmp(words[1], kHabits[habit].name) != 0) continue;
    kHabits[habit].run();
    usleep(300000);
    return 0;
  }
  return 2;
}
