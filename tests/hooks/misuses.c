/* A scheduler that makes the one mistake that its argument names. */
#include <fiberscope/hooks.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum { kStackSize = 64 * 1024 };

static const char* mistake;
static ucontext_t home, context;
static fiberscope_task* task;

static int makes(const char* name) { return strcmp(mistake, name) == 0; }

static fiberscope_task* create(const char* name, const char* stack, size_t size) {
  const fiberscope_task_info info = {
      .size = makes("no-size") ? 0 : sizeof info, .stack = stack, .stack_size = size, .name = name};
  return fiberscope_task_create(&info);
}

static void arrive_at(fiberscope_task* arrived) {
  fiberscope_switch_begin();
  fiberscope_switch_end(arrived);
}

static void on_another_thread(void* (*body)(void*), void* argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, body, argument) != 0) exit(1);
  pthread_join(thread, NULL);
}
static void* take(void* taken) { return arrive_at(taken), NULL; }
static void* end(void* ended) { return fiberscope_task_end(ended), NULL; }
static void* only_begin(void* nothing) { return fiberscope_switch_begin(), nothing; }

static void body(void) {
  if (!makes("no-end") && !makes("no-halves")) {
    fiberscope_switch_end(makes("null-arrived") ? NULL : task);
  }
  if (makes("stop-in-task")) fiberscope_worker_stop();
  if (makes("two-workers")) on_another_thread(take, task);
  if (makes("end-elsewhere")) on_another_thread(end, task);
  char local[4096] = "channel";
  fiberscope_task_wait(makes("local-reason") ? local : "channel", NULL);
  /* These are allowed: a stack inside this one, and a task with none. */
  fiberscope_task_end(create("inner", local, sizeof local));
  fiberscope_task* stackless = create("stackless", NULL, 0);
  arrive_at(stackless);
  fiberscope_task_end(stackless);
  arrive_at(task);

  if (makes("early-context")) fiberscope_switch_context(NULL, NULL, NULL);
  fiberscope_switch_begin();
  if (makes("wrong-context")) fiberscope_switch_context(NULL, &home, NULL);
  swapcontext(&context, &home);
}

/* A task is free again once the thread that ran it is gone. */
static void outlive_a_worker(void) {
  fiberscope_task* stackless = create("stackless", NULL, 0);
  on_another_thread(take, stackless);
  arrive_at(stackless);
  arrive_at(NULL);
  fiberscope_task_end(stackless);
}

int main(int argc, char** argv) {
  mistake = argc > 1 ? argv[1] : "";
  char* stack = mmap(NULL, (size_t)2 * kStackSize, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED || getcontext(&context) != 0) return 1;
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = kStackSize};
  makecontext(&context, body, 0);
  outlive_a_worker();

  if (makes("top-for-bottom")) munmap(stack + kStackSize, kStackSize);
  task = create("victim", makes("top-for-bottom") ? stack + kStackSize : stack,
                makes("short-stack")     ? kStackSize / 2
                : makes("no-stack-size") ? 0
                                         : kStackSize);
  if (makes("reused-stack")) create("next", stack, kStackSize);
  fiberscope_task_ready(makes("own-pointer") ? (fiberscope_task*)&context : task);

  if (!makes("no-begin") && !makes("no-halves")) fiberscope_switch_begin();
  swapcontext(&home, &context);
  fiberscope_switch_end(NULL);

  if (makes("free-first")) munmap(stack, kStackSize);
  fiberscope_task_end(task);
  if (makes("end-twice")) fiberscope_task_end(task);
  if (makes("wake-ended")) fiberscope_task_ready(task);
  if (makes("resume-ended")) arrive_at(task);
  if (makes("exit-in-switch")) on_another_thread(only_begin, NULL);
  return 0;
}
