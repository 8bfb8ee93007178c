/* A program written against the headers of commit 69afefb, which old_headers/ keeps. Never change
 * it: it must compile, link and pass its own checks with every later release.
 *
 *     old_program FILE          records to FILE, and checks what the API gives back
 *     old_program FILE killed   keeps a ring there instead, and ends by SIGTERM
 *
 * format-1-every-kind.fscope is the second, run with that commit's libraries. */
#include <fiberscope/hooks.h>
#include <fiberscope/markers.h>
#include <fiberscope/report.h>
#include <fiberscope/runtime.h>
#include <fiberscope/session.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <ucontext.h>

#define CHECK(holds) check(holds, #holds)
static void check(int holds, const char* text) {
  if (holds) return;
  fprintf(stderr, "not so: %s (last error: %s)\n", text, fiberscope_error());
  _Exit(1);
}

enum { kStackBytes = 128 * 1024, kBlockBytes = 4 << 20, kLeastSamples = 10 };

typedef struct {
  ucontext_t context;
  fiberscope_task* handle;
  void (*body)(void);
  char stack[kStackBytes];
} Task;

static Task home, waiter, server, script, refused, *running;
static atomic_int server_samples, refusals;
static void* volatile blocks[2];

static void jump(Task* from, Task* to) {
  running = to;
  fiberscope_switch_begin();
  swapcontext(&from->context, &to->context);
  fiberscope_switch_end(from->handle);
}

static void start(void) {
  Task* self = running;
  fiberscope_switch_end(self->handle);
  self->body();
  fiberscope_task_end(self->handle);
  jump(self, &home);
}

/* Runs the task until it ends or parks. */
__attribute__((noinline)) static void spawn(Task* task, const char* name, void (*body)(void)) {
  CHECK(getcontext(&task->context) == 0);
  task->context.uc_stack = (stack_t){.ss_sp = task->stack, .ss_size = kStackBytes};
  makecontext(&task->context, start, 0);
  task->body = body;
  const fiberscope_task_info info = {sizeof info, task, task->stack, kStackBytes, name, body, 0, 0};
  task->handle = fiberscope_task_create(&info);
  fiberscope_task_ready(task->handle);
  jump(&home, task);
}

static void idle(long ms) {
  fiberscope_worker_idle();
  struct timespec left = {ms / 1000, ms % 1000 * 1000000};
  while (nanosleep(&left, &left) != 0) {
  }
  fiberscope_worker_busy();
}

/* These loops end when the profiler has seen them, however slow the machine is. */
__attribute__((noinline)) static void spin_until(atomic_int* count, int least) {
  while (atomic_load(count) < least) {
  }
}

static void wait_for_ever(void) {
  fiberscope_task_wait("channel", &waiter);
  jump(&waiter, &home);
}

static void serve(void) {
  CHECK(fiberscope_label_set("tenant", "acme"));
  fiberscope_zone_enter("request");
  const fiberscope_interval begun = fiberscope_interval_begin();
  fiberscope_phase(FIBERSCOPE_PHASE_GC);
  spin_until(&server_samples, kLeastSamples);
  fiberscope_phase(NULL);
  blocks[0] = malloc(kBlockBytes);
  blocks[1] = malloc(kBlockBytes + 1);
  free(blocks[0]);
  const fiberscope_field fields[] = {fiberscope_integer("status", -7),
                                     fiberscope_number("ratio", 0.25), fiberscope_flag("cached", 1),
                                     fiberscope_text("url", "/index")};
  fiberscope_interval_end(begun, "served", fields, 4, FIBERSCOPE_WITH_STACK);
  fiberscope_counter("queue", 2.5);
  fiberscope_zone_leave();
}

static void interpret(void) {
  const fiberscope_frame frames[] = {{"inner", "script.lua", 12}, {"outer", "script.lua", 3}};
  fiberscope_safepoint_mode(1);
  while (fiberscope_ticks_due() == 0) {
  }
  fiberscope_safepoint(frames, 2);
  fiberscope_safepoint_mode(0);
}

static void be_refused(void) { spin_until(&refusals, 1); }

static int is_of_server(const fiberscope_sample* sample) {
  return strcmp(sample->task_name, "server") == 0 && sample->task_pointer == &server &&
         strcmp(sample->state, "running") == 0 && strcmp(sample->phase, "gc") == 0 &&
         sample->depth != 0 && sample->weight_ns != 0 && sample->zone_count == 1 &&
         strcmp(sample->zones[0], "request") == 0 && sample->label_count == 1 &&
         strcmp(sample->labels[0], "tenant") == 0 && strcmp(sample->labels[1], "acme") == 0;
}

static int on_sample(const fiberscope_sample* sample, void* context) {
  CHECK(context == &home);
  server_samples += is_of_server(sample);
  const int refuse = strcmp(sample->task_name, "refused") == 0;
  refusals += refuse;
  return refuse;
}

static void count_server(const fiberscope_sample* sample, void* count) {
  *(int*)count += is_of_server(sample);
}

static uint64_t count_of(const fiberscope_recording* recording, const char* name) {
  uint64_t count = 0;
  CHECK(fiberscope_recording_count(recording, name, &count) == FIBERSCOPE_OK);
  return count;
}

static void check_recording(const fiberscope_recording* recording) {
  int visited = 0;
  CHECK(fiberscope_recording_visit(recording, count_server, &visited) == FIBERSCOPE_OK);
  CHECK(visited >= kLeastSamples);
  CHECK(count_of(recording, "markers") == 2);
  CHECK(count_of(recording, "allocations") >= 2);
  CHECK(count_of(recording, "callback_failed") >= 1);

  size_t size = 0;
  const void* bytes = fiberscope_recording_bytes(recording, &size);
  const fiberscope_report_options options = {sizeof options, "task", NULL, "server", 1};
  char* report = NULL;
  size_t report_size = 0;
  FILE* out = open_memstream(&report, &report_size);
  CHECK(out != NULL && fiberscope_report_print(bytes, size, &options, out) == 0);
  CHECK(fclose(out) == 0 && strstr(report, "spin_until") != NULL);
  free(report);
}

int main(int argc, char** argv) {
  CHECK(argc >= 2);
  const int killed = argc > 2;
  fiberscope_worker_start("old-worker");
  const fiberscope_options options = {.size = sizeof options,
                                      .rate_hz = 200,
                                      .all_tasks = 1,
                                      .trace = 1,
                                      .spawn_stacks = 1,
                                      .alloc = 1,
                                      .alloc_interval = 64 << 10,
                                      .path = argv[1],
                                      .ring_seconds = killed ? 1.5 : 0,
                                      .on_sample = on_sample,
                                      .context = &home};
  fiberscope_session* session = NULL;
  CHECK(fiberscope_session_start(&options, &session) == FIBERSCOPE_OK);
  fiberscope_mark("before the window", NULL, 0, 0);
  spawn(&waiter, "waiter", wait_for_ever);
  idle(killed ? 1600 : 0);

  spawn(&server, "server", serve);
  spawn(&script, "script", interpret);
  spawn(&refused, "refused", be_refused);
  CHECK(fiberscope_session_set_paused(session, 1) == FIBERSCOPE_OK);
  idle(50);
  CHECK(fiberscope_session_set_paused(session, 0) == FIBERSCOPE_OK);
  idle(killed ? 400 : 0);
  if (killed) raise(SIGTERM);

  fiberscope_recording* recording = NULL;
  CHECK(fiberscope_session_stop(session) == FIBERSCOPE_OK);
  CHECK(fiberscope_session_fetch(session, &recording) == FIBERSCOPE_OK);
  check_recording(recording);
  fiberscope_recording_free(recording);
  fiberscope_session_free(session);
  return 0;
}
