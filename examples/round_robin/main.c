/* A whole scheduler with fiberscope's hooks: one worker, a run queue and events, on ucontext.
 * Two tasks take turns to compute, and a third waits until one is done. */
#include <fiberscope/hooks.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

typedef struct Task {
  ucontext_t context;
  void (*body)(void); /* NULL once it has returned. */
  fiberscope_task* handle;
  struct Task* next;
  char stack[64 * 1024];
} Task;
typedef struct {
  Task *first, *last;
} Queue;

static Task home, *running; /* `home` is the thread's own stack, whose handle is NULL. */
static Queue ready;

static void push(Queue* queue, Task* task) {
  task->next = NULL;
  *(queue->first ? &queue->last->next : &queue->first) = task;
  queue->last = task;
}
static Task* pop(Queue* queue) {
  Task* task = queue->first;
  if (task) queue->first = task->next;
  return task;
}
static void make_ready(Task* task) {
  fiberscope_task_ready(task->handle);
  push(&ready, task);
}
static void jump(Task* from, Task* to) {
  fiberscope_switch_begin();
  swapcontext(&from->context, &to->context);
  fiberscope_switch_end(from->handle);
}
static void start(void) {
  fiberscope_switch_end(running->handle);
  running->body();
  running->body = NULL;
  fiberscope_task_end(running->handle);
  jump(running, &home);
}
static void spawn(const char* name, void (*body)(void)) {
  Task* task = calloc(1, sizeof *task);
  if (!task || getcontext(&task->context) != 0) abort();
  task->context.uc_stack = (stack_t){.ss_sp = task->stack, .ss_size = sizeof task->stack};
  makecontext(&task->context, start, 0);
  task->body = body;
  fiberscope_task_info info = {.size = sizeof info,
                               .pointer = task,
                               .name = name,
                               .entry = body,
                               .stack = task->stack,
                               .stack_size = sizeof task->stack};
  task->handle = fiberscope_task_create(&info);
  make_ready(task);
}
static void wait_on(Queue* event) {
  push(event, running);
  fiberscope_task_wait("event", event);
  jump(running, &home);
}

static Queue done;
static void compute(clock_t ticks) {
  for (int turn = 0; turn < 20; ++turn) {
    for (clock_t end = clock() + ticks; clock() < end;) {
    }
    make_ready(running);
    jump(running, &home);
  }
  if (done.first) make_ready(pop(&done));
}
static void heavy(void) { compute(CLOCKS_PER_SEC * 15 / 1000); }
static void light(void) { compute(CLOCKS_PER_SEC * 5 / 1000); }
static void await_first(void) { wait_on(&done); }

int main(void) {
  fiberscope_worker_start("round-robin");
  spawn("waiter", await_first);
  spawn("heavy", heavy);
  spawn("light", light);
  while ((running = pop(&ready))) {
    jump(&home, running);
    if (!running->body) free(running);
  }
}
