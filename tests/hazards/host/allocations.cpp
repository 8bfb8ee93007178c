// Scenarios whose allocations and markers are known.
#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <fiberscope/markers.hpp>
#include <fiberscope/session.hpp>
#include <thread>

#include "scenario.hpp"
#include "workloads/fiber.hpp"

using namespace workload;

namespace {

void* kept(void* block) {
  asm volatile("" : "+r"(block) : : "memory");
  return block;
}

[[gnu::noinline]] void allocate_and_free(std::size_t size) { std::free(kept(std::malloc(size))); }

struct AllocatesAtBothEnds {
  AllocatesAtBothEnds() { allocate_and_free(100'000); }
  ~AllocatesAtBothEnds() { allocate_and_free(100'001); }
};
const AllocatesAtBothEnds before_main;

}  // namespace

// Each way asks for a size of its own, from 70,001 up, in steps of one.
SCENARIO(every_allocator) {
  using std::align_val_t;
  using std::nothrow;
  constexpr align_val_t kLine{64};
  Fiber({.name = "allocator"}, [] {
    std::size_t size = 70'000;
    std::free(kept(std::malloc(++size)));
    std::free(kept(std::calloc(++size, 1)));
    void* grown = kept(std::realloc(nullptr, ++size));
    std::free(kept(reallocarray(grown, ++size, 1)));
    REQUIRE(posix_memalign(&grown, 64, ++size) == 0);
    std::free(kept(grown));
    std::free(kept(memalign(64, ++size)));
    std::free(kept(valloc(++size)));
    std::free(kept(std::aligned_alloc(8, ++size)));
    operator delete(kept(operator new(++size)));
    operator delete[](kept(operator new[](++size)));
    grown = kept(operator new(++size, nothrow));
    operator delete(grown, size);
    operator delete(kept(operator new(++size, kLine)), kLine);
    operator delete[](kept(operator new[](++size, kLine, nothrow)), kLine, nothrow);
  }).resume();
}

// In one function: 4 million blocks of 16 bytes, and 100 of 1 MiB.
SCENARIO(mixed_sizes) {
  in_alpha([] {
    for (int i = 0; i < 4'000'100; ++i) allocate_and_free(i % 40'001 == 0 ? 1 << 20 : 16);
  });
}

// One task makes 200 blocks of 50,000 bytes. Another, on another thread, frees every other one.
SCENARIO(handed_over) {
  static std::array<void*, 200> blocks;
  Fiber({.name = "maker"}, [] {
    const fiberscope::Label tenant("tenant", "acme");
    in_alpha([] { std::ranges::generate(blocks, [] { return std::malloc(50'000); }); });
  }).resume();
  on_threads(1, [](unsigned) {
    Fiber({.name = "freer"}, [] {
      for (std::size_t i = 0; i < blocks.size(); i += 2) std::free(blocks[i]);
    }).resume();
  });
}

// It asks for the size 1 while sampling is on, 2 while it is off, and 3 when it is on again. It
// allocates nothing else, though the profiler has much to do.
SCENARIO(alloc_on_and_off) {
  constexpr std::size_t kUnit = 1000;
  Fiber marker({}, [] {
    for (;; Fiber::park()) {
      const fiberscope::Zone zone("zone");
      const fiberscope::Label label("key", "value");
      const fiberscope::Interval interval("interval", FIBERSCOPE_WITH_STACK);
      fiberscope::mark("mark", {{"text", "text"}}, FIBERSCOPE_WITH_STACK);
      fiberscope::counter("counter", 1);
    }
  });
  marker.resume();
  fiberscope::Session session({.all_tasks = true, .trace = true, .alloc_interval = 1});
  allocate_and_free(4 * kUnit);
  session.set_alloc(true);
  void* freed_while_off = kept(std::malloc(kUnit));
  for (int i = 0; i < 100; ++i, spin_for(200us)) marker.resume();
  REQUIRE(session.fetch().count("markers") == 200);
  session.set_alloc(false);
  allocate_and_free(2 * kUnit);
  std::free(freed_while_off);
  session.set_alloc(true);
  void* freed_after_stop = kept(std::malloc(3 * kUnit));
  const fiberscope::Recording recording = session.stop();
  std::free(freed_after_stop);
  recording.save(argument);
}

// Prints how much of a fiber's stack an allocation and a marker with a stack take.
SCENARIO(stack_taken) {
  static std::array<std::byte, 65536> stack;
  for (const Body& work : {Body([] {}), Body([] { allocate_and_free(100); }),
                           Body([] { fiberscope::mark("mark", {}, FIBERSCOPE_WITH_STACK); })}) {
    stack.fill(std::byte{0xa5});
    on_threads(1, [&](unsigned) {
      // The allocator's own first call on a thread is deep.
      std::free(kept(std::malloc(100)));
      Fiber({.stack = stack}, [&] { descend(40, work); }).resume();
    });
    const auto* used =
        std::ranges::find_if(stack, [](auto byte) { return byte != std::byte{0xa5}; });
    std::printf("%td\n", stack.end() - used);
  }
}

// The handler is on the alternate stack, where the profiler's own would go too.
SCENARIO(marks_in_a_handler) {
  static int marks = 0;
  struct sigaction action {};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int) {
    for (int i = 0; i < 10; ++i, ++marks) fiberscope::mark("handler", {}, FIBERSCOPE_WITH_STACK);
  };
  sigaction(SIGUSR1, &action, nullptr);
  in_alpha([] { repeat_for_cpu(200ms, [] { std::raise(SIGUSR1); }); });
  std::printf("%d\n", marks);
}

void workload::allocate_in_every_place(std::uint64_t random) {
  static std::array<std::atomic<void*>, 256> shared;
  thread_local const AllocatesAtBothEnds with_each_thread;
  for (int i = 0; i < 20; ++i, random = random * 6364136223846793005U + 1) {
    std::free(shared[(random >> 20) % shared.size()].exchange(std::malloc(random >> 50)));
  }
}

SCENARIO(allocations_beside_the_loader) {
  on_threads(3, [](unsigned index) {
    std::uint64_t round = index;
    repeat_for_cpu(150ms, [&] {
      load_and_unload_a_plugin(index == 0);
      in_alpha([&] { allocate_in_every_place(++round); });
      on_threads(1, allocate_in_every_place);
      if (round % 50 == 0) fork_a_child(0);
    });
  });
}
