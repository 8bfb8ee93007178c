// Ways to switch stacks, each with a layout of its own. They are in each processor's assembly file.
#pragma once

#include <stdint.h>

// The sizes of the frames that a parked task leaves. The last word is where it goes on.
#ifdef __x86_64__
enum { PUSHED_WORDS = 7, HANDED_WORDS = 10 };
#else
enum { PUSHED_WORDS = 20, HANDED_WORDS = 22 };
#endif

typedef struct {
  void* sp;
  void (*pc)(void);
  void* registers[20];
} Record;

// Where a new task begins. It calls the program's task_main() with what swap_handing() returns.
void start_task(void);
void task_main(void*);

void swap_pushing(void** from_sp, void* to_sp);
void swap_records(Record* from, Record* to);
// Returns the stack pointer of the task that has just left.
void* swap_handing(void* to_sp);
void swap_inlined(Record* from, Record* to);
void swap_scrambling(void** from_sp, void* to_sp, uintptr_t secret);

__attribute__((returns_twice)) int own_setjmp(Record* record);
__attribute__((noreturn)) void own_longjmp(Record* record);
__attribute__((noreturn)) void launch_on(void* top, void (*entry)(void*));

// Calls the program's copy_out(), moves to the stack pointer which that gives, and calls copy_in().
// If the first gives -1, it returns that at once.
intptr_t swap_copying(void);
intptr_t copy_out(char* sp);
void copy_in(void);
