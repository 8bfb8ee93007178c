// Every hazard at once. The argument is "RUNTIME SECONDS SEED".
#include <fiberscope/markers.hpp>
#include <random>
#include <sstream>
#include <thread>

#include "scenario.hpp"

using namespace workload;

static void mark_across_threads(Runtime runtime, bool alpha) {
  const auto strand = Strand::make(runtime, alpha, [alpha](Strand& self) {
    const fiberscope::Label label("under", alpha ? "in_alpha" : "in_beta");
    const fiberscope::Interval interval("move", FIBERSCOPE_WITH_STACK);
    self.park();
    fiberscope::counter("moves", 1);
  });
  strand->resume();
  on_threads(1, [&](unsigned) { strand->resume(); });
}

// It prints its resident memory in KiB at half time and at the end.
SCENARIO(everything) {
  std::string name;
  double seconds = 0;
  unsigned seed = 0;
  std::istringstream(argument) >> name >> seconds >> seed;
  const Runtime runtime = runtime_named(name);
  Churn tasks(runtime);
  std::atomic<bool> stop = false;
  on_threads(5, [&](unsigned index) {
    if (index == 0) {
      for (int half = 0; half < 2; ++half) {
        std::this_thread::sleep_for(std::chrono::duration<double>(seconds / 2));
        std::printf("%ld\n", status_field("VmRSS"));
      }
      stop = true;
    }
    for (std::mt19937_64 random(seed * 16 + index); !stop;) {
      for (int i = 0; i < 200; ++i) tasks.step(random());
      const bool coin = random() % 2 == 0;
      switch (random() % 32) {
        case 0: wait_in_every_way(); break;
        case 1: fork_a_child(coin ? 1 : 0); break;
        case 2 ... 5: load_and_unload_a_plugin(coin); break;
        case 6 ... 9: throw_and_destroy(runtime, coin); break;
        case 10 ... 12: on_threads(2, [&](unsigned i) { tasks.step(i); }); break;
        case 13 ... 18: allocate_in_every_place(random()); break;
        case 19 ... 22: mark_across_threads(runtime, coin); break;
        default: varied_work(static_cast<unsigned>(random()));
      }
    }
  });
}
