// The known answer of known.h on SystemC, whose switch routine saves a task through a helper.
#define SC_INCLUDE_DYNAMIC_PROCESSES
#include <systemc>

#include "known.h"

static int finished = 0;
static int parked = 0;

static void let_others_run() { sc_core::wait(1, sc_core::SC_NS); }

KEPT static void finish_early(bool yields) {
  if (yields) let_others_run();
  ++finished;
}

KEPT static void park_here(const sc_core::sc_event& released) {
  ++parked;
  about_to_park();
  sc_core::wait(released);
  --parked;
}

int sc_main(int, char**) {
  sc_core::sc_event released;
  for (int i = 0; i < kFinished; ++i) sc_core::sc_spawn([i] { finish_early(i % 2 == 1); });
  sc_core::sc_start();
  for (int i = 0; i < kParked; ++i) sc_core::sc_spawn([&] { park_here(released); });
  sc_core::sc_spawn([&] {
    let_others_run();
    burn();
    print_counts(finished, parked);
    released.notify();
  });
  sc_core::sc_start();
  return kStatus;
}
