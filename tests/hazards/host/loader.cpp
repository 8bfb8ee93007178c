// Scenarios with the dynamic loader and the exception runtime.
#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fiberscope/session.hpp>
#include <thread>
#include <utility>

#include "scenario.hpp"

using namespace workload;

namespace {

// Returns the address of its function.
void* run_plugin(bool second, unsigned count) {
  void* plugin = dlopen(library_path(second ? "plugin-b.so" : "plugin-a.so").c_str(), RTLD_NOW);
  REQUIRE(plugin != nullptr);
  void* function = dlsym(plugin, "plugin_main");
  reinterpret_cast<void (*)(unsigned)>(function)(count);
  REQUIRE(dlclose(plugin) == 0);
  return function;
}

void start_loader_threads() {
  for (const bool second : {false, true}) {
    std::thread([second] {
      for (;;) load_and_unload_a_plugin(second);
    }).detach();
  }
  std::thread([] {
    for (;; std::this_thread::sleep_for(100us)) {
      dl_iterate_phdr([](dl_phdr_info*, std::size_t, void*) { return spin_for(200us), 1; },
                      nullptr);
    }
  }).detach();
}

[[gnu::noinline]] void throw_from_depth() {
  descend(10, [] { throw std::runtime_error("thrown"); });
}

}  // namespace

void workload::load_and_unload_a_plugin(bool second) { run_plugin(second, 1000); }

void workload::throw_and_destroy(Runtime runtime, bool alpha) {
  int caught = 0;
  // Only Boost unwinds a fiber that is destroyed while suspended.
  struct CountsUnwinding {
    int& count;
    ~CountsUnwinding() { count += 100; }
  };
  Strand::make(runtime, alpha, [&](Strand& self) {
    for (int i = 0; i < 5; ++i) {
      try {
        try {
          throw_from_depth();
        } catch (const std::runtime_error&) {
          ++caught;
          throw;
        }
      } catch (const std::exception&) {
        ++caught;
      }
    }
    const CountsUnwinding guard{caught};
    self.park();
  })->resume();
  REQUIRE(caught == (runtime == Runtime::kBoost ? 110 : 10));
}

// The threads are still at it when the profile stops.
SCENARIO(loader) {
  start_loader_threads();
  while (std::clock() < CLOCKS_PER_SEC / 2) std::this_thread::sleep_for(10ms);
  std::_Exit(0);
}

// Once a first session has started, no other ever needs the loader's lock.
SCENARIO(loader_lock_held) {
  fiberscope::Session().stop();
  static std::atomic<bool> holding = false;
  std::thread([] {
    fiberscope_worker_start("holder");
    dl_iterate_phdr(
        [](dl_phdr_info*, std::size_t, void*) {
          holding = true;
          return spin_for(1h), 1;
        },
        nullptr);
  }).detach();
  spin_until_set(holding);
  fiberscope::Session session({.all_tasks = true});
  while (session.fetch().recorded() < 30) std::this_thread::sleep_for(10ms);
  session.stop().save(argument);
  std::_Exit(0);
}

// The child prints how many threads it has before and after it starts one.
SCENARIO(forks_beside_a_plugin) {
  REQUIRE(dlopen(library_path("plugin-a.so").c_str(), RTLD_NOW) != nullptr);
  std::thread(pause).detach();
  if (fork() == 0) {
    std::printf("%ld ", status_field("Threads"));
    on_threads(1, [](unsigned) { std::printf("%ld\n", status_field("Threads")); });
    std::fflush(stdout);
    _exit(0);
  }
  wait(nullptr);
}

SCENARIO(exceptions) {
  on_threads(3, [&](unsigned index) {
    repeat_for_cpu(150ms, [&] { throw_and_destroy(runtime_named(argument), index == 0); });
  });
}

SCENARIO(replaced_library) {
  void* last = nullptr;
  int reused = 0;
  for (int i = 0; i < 40; ++i) {
    (i % 2 == 0 ? in_alpha : in_beta)([&] {
      void* function = run_plugin(i % 2 != 0, 3'000'000);
      reused += std::exchange(last, function) == function ? 1 : 0;
    });
  }
  REQUIRE(reused > 0);
}
