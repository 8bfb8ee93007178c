/* Profiles itself from C, with no hooks: linking the preload library is what finds its contexts.
 * It saves the recording to the file that it is given. */
#include <fiberscope/session.h>
#include <stdio.h>
#include <time.h>
#include <ucontext.h>

static ucontext_t main_context;
static ucontext_t contexts[2];
static char stacks[2][1 << 16];

static void wait_for_ever(void) {
  swapcontext(&contexts[0], &main_context);
  puts("not reached");
}

static void compute(int milliseconds, int must_be_seven) {
  const clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000);
  while (clock() < end) {
    for (volatile int i = 0; i < 100000; i = i + 1) {
    }
  }
  printf("%d\n", must_be_seven);
}

static ucontext_t* prepare(int index) {
  getcontext(&contexts[index]);
  contexts[index].uc_stack.ss_sp = stacks[index];
  contexts[index].uc_stack.ss_size = sizeof stacks[index];
  contexts[index].uc_link = &main_context;
  return &contexts[index];
}

static int fail(void) {
  fprintf(stderr, "%s\n", fiberscope_error());
  return 1;
}

int main(int argc, char** argv) {
  makecontext(prepare(0), wait_for_ever, 0);
  swapcontext(&main_context, &contexts[0]);

  const fiberscope_options options = {.size = sizeof options, .all_tasks = 1};
  fiberscope_session* session = NULL;
  if (argc != 2 || fiberscope_session_start(&options, &session) != FIBERSCOPE_OK) return fail();
  makecontext(prepare(1), (void (*)(void))compute, 2, 200, 7);
  swapcontext(&main_context, &contexts[1]);

  fiberscope_recording* recording = NULL;
  if (fiberscope_session_stop(session) != FIBERSCOPE_OK ||
      fiberscope_session_fetch(session, &recording) != FIBERSCOPE_OK ||
      fiberscope_recording_save(recording, argv[1]) != FIBERSCOPE_OK) {
    return fail();
  }
  fiberscope_recording_free(recording);
  fiberscope_session_free(session);
  return 0;
}
