// A scheduler whose tasks migrate, written from docs/hooks.md alone.
#include <fiberscope/hooks.h>
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <ucontext.h>

enum { CRUNCHERS = 4, TASKS = CRUNCHERS + 1, ROUNDS = 50, SLICE_NS = 5000000 };
typedef struct {
  ucontext_t context, *worker;
  fiberscope_task* handle;
  enum { YIELDED, AT_GATE, DONE } left;
  char stack[1 << 16];
} Task;

static Task tasks[TASKS], *queue[TASKS], *const sleeper = &tasks[CRUNCHERS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned head, tail, arrivals;
static atomic_int rounds, rounds_at_wake;

static void enqueue(Task* task) {
  fiberscope_task_ready(task->handle);
  queue[tail++ % TASKS] = task;
}
static void leave(Task* self) {
  fiberscope_switch_begin();
  swapcontext(&self->context, self->worker);
  fiberscope_switch_end(self->handle);
}
static long cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}
// CPU time, not a count of steps, so that the answer is the same on every machine.
__attribute__((noinline)) static void crunch(void) {
  for (long end = cpu_ns() + SLICE_NS; cpu_ns() < end;)
    for (volatile int i = 0; i < 100000; i++) continue;
}
__attribute__((noinline)) static void wait_at_gate(Task* self) {
  fiberscope_task_wait("gate", &arrivals);
  self->left = AT_GATE;
  leave(self);
  rounds_at_wake = rounds;
}
static void run_task(int index) {
  Task* self = &tasks[index];
  fiberscope_switch_end(self->handle);
  if (self == sleeper) wait_at_gate(self);
  for (int i = 0; self != sleeper && i < ROUNDS; i++) {
    crunch();
    rounds++;
    leave(self);
  }
  self->left = DONE;
  leave(self);
}
// A worker may quit on an empty queue: whoever adds to it looks at it again.
static void* work(void* name) {
  fiberscope_worker_start(name);
  ucontext_t home;
  pthread_mutex_lock(&lock);
  while (head != tail) {
    Task* task = queue[head++ % TASKS];
    pthread_mutex_unlock(&lock);
    task->worker = &home;
    fiberscope_switch_begin();
    swapcontext(&home, &task->context);
    fiberscope_switch_end(NULL);
    // Only after the second half may the other worker get hold of the task.
    pthread_mutex_lock(&lock);
    if (task->left == DONE) fiberscope_task_end(task->handle);
    if (task->left == YIELDED)
      enqueue(task);
    else if (++arrivals == TASKS)
      enqueue(sleeper);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}
int main(void) {
  for (int i = 0; i < TASKS; i++) {
    Task* task = &tasks[i];
    getcontext(&task->context);
    task->context.uc_stack = (stack_t){.ss_sp = task->stack, .ss_size = sizeof task->stack};
    makecontext(&task->context, (void (*)(void))run_task, 1, i);
    fiberscope_task_info info = {.size = sizeof info, .stack = task->stack};
    info.stack_size = sizeof task->stack;
    info.name = task == sleeper ? "sleeper" : "cruncher";
    task->handle = fiberscope_task_create(&info);
    enqueue(task);
  }
  pthread_t second;
  if (pthread_create(&second, NULL, work, "second")) return 1;
  work("first");
  pthread_join(second, NULL);
  return rounds_at_wake != CRUNCHERS * ROUNDS;
}
