// As greenlet does, two tasks run below main() on the thread's own stack, and their frames are
// copied away when they park. They compute by turns, in in_red() and in_green().
#include <stdio.h>
#include <string.h>

#include "routines.h"
#include "work.h"

enum { TURNS = 50, TURN_US = 3000 };

typedef struct {
  char* sp;  // Null until it has been parked.
  char copy[1 << 14];
} Task;

static Task home, tasks[2], *current = &home, *next;
static char* base;  // What lies above is common to all.
static int turns_taken;

intptr_t copy_out(char* sp) {
  current->sp = sp;
  memcpy(current->copy, sp, (size_t)(base - sp));
  current = next;
  return current->sp != NULL ? (intptr_t)current->sp : -1;
}

void copy_in(void) { memcpy(current->sp, current->copy, (size_t)(base - current->sp)); }

FRAME static void crunch(void) { compute_for(TURN_US); }
FRAME static void grind(void) { compute_for(TURN_US); }

FRAME static void take_turns(void (*work)(void)) {
  while (turns_taken >= 0) {
    work();
    ++turns_taken;
    next = &home;
    swap_copying();
  }
}

FRAME static void in_red(void) { take_turns(crunch); }
FRAME static void in_green(void) { take_turns(grind); }

FRAME void task_main(void* task) { (task == tasks ? in_red : in_green)(); }

FRAME static void resume(Task* task) {
  next = task;
  if (swap_copying() != 0) task_main(task);
}

int main(void) {
  base = __builtin_frame_address(0);
  for (int turn = 0; turn < 2 * TURNS; ++turn) resume(&tasks[turn % 2]);
  printf("%d turns\n", turns_taken);
  return 0;
}
