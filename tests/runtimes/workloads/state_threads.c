// The known answer of known.h on State Threads, which keeps the stacks of finished threads.
#include <st.h>

#include "known.h"

static st_cond_t released;
static int finished = 0;
static int parked = 0;

KEPT static void* finish_early(void* yields) {
  if (yields) st_usleep(0);
  ++finished;
  return NULL;
}

KEPT static void* park_here(void* unused) {
  ++parked;
  about_to_park();
  st_cond_wait(released);
  --parked;
  return unused;
}

KEPT static void* keep_busy(void* unused) {
  burn();
  print_counts(finished, parked);
  st_cond_broadcast(released);
  return unused;
}

int main(void) {
  if (st_init() != 0) return 1;
  released = st_cond_new();
  // Nothing joins these, since a joinable thread is not over until it has run once more.
  for (int i = 0; i < kFinished; ++i) st_thread_create(finish_early, i % 2 ? &i : NULL, 0, 0);
  while (finished < kFinished) st_usleep(1000);
  st_thread_t all[kParked + 1];
  for (int i = 0; i < kParked; ++i) all[i] = st_thread_create(park_here, NULL, 1, 0);
  all[kParked] = st_thread_create(keep_busy, NULL, 1, 0);
  for (int i = kParked; i >= 0; --i) st_thread_join(all[i], NULL);
  return kStatus;
}
