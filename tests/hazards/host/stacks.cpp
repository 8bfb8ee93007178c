// Scenarios with switches, and with stacks that are odd, nearly full or short-lived.
#include <alloca.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <csignal>
#include <cstring>
#include <deque>
#include <random>
#include <thread>

#include "scenario.hpp"
#include "workloads/fiber.hpp"

using namespace workload;

// Each counts its argument down to zero, in a frame of 16 bytes.
#ifdef __x86_64__
asm(R"(
  .macro count_down
  push %rbp
  xor %ebp, %ebp
1:dec %rdi
  jnz 1b
  pop %rbp
  ret
  .endm
  .macro saved_pair
  .cfi_offset %rbp, -16
  .endm
)");
#else
asm(R"(
  .macro count_down
  stp x29, x30, [sp, -16]!
  mov x29, 0
1:subs x0, x0, 1
  b.ne 1b
  ldp x29, x30, [sp], 16
  ret
  .endm
  .macro saved_pair
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  .endm
)");
#endif
asm(R"(
  .pushsection .text
  .macro counting name, cfi:vararg
  .type \name, @function
\name:
  .ifnb \cfi
  .cfi_startproc
  \cfi
  saved_pair
  .endif
  count_down
  .ifnb \cfi
  .cfi_endproc
  .endif
  .size \name, . - \name
  .endm
  counting without_cfi
  counting with_wrong_cfi, .cfi_def_cfa_offset 0x7ffff0
  counting with_right_cfi, .cfi_def_cfa_offset 16
  .popsection
)");
extern "C" {
[[gnu::visibility("hidden")]] void without_cfi(long count);
[[gnu::visibility("hidden")]] void with_wrong_cfi(long count);
[[gnu::visibility("hidden")]] void with_right_cfi(long count);
}

namespace {

void handle(int signal, void (*handler)(int), int flags, int also_blocked = 0) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = flags;
  if (also_blocked != 0) sigaddset(&action.sa_mask, also_blocked);
  sigaction(signal, &action, nullptr);
}

// The kernel takes none under 5 KiB on AArch64.
#ifdef __x86_64__
constexpr std::size_t kSmallAlternateStack = 4096;
#else
constexpr std::size_t kSmallAlternateStack = 8192;
#endif

// With a guard page below it.
std::span<std::byte> use_own_alternate_stack(std::size_t size) {
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* memory = static_cast<std::byte*>(
      mmap(nullptr, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(memory, page, PROT_NONE);
  const stack_t stack{memory + page, 0, size};
  REQUIRE(sigaltstack(&stack, nullptr) == 0);
  return {memory + page, size};
}

// Spins with 512 bytes left above `low`, and checks that nothing wrote there.
[[gnu::noinline]] void spin_on_a_full_stack(std::byte* low) {
  constexpr std::ptrdiff_t kLeft = 512;
  constexpr std::ptrdiff_t kUnused = kLeft - 192;
  const auto filler = static_cast<std::byte*>(__builtin_frame_address(0)) - low - kLeft;
  asm volatile("" : : "r"(alloca(static_cast<std::size_t>(filler))) : "memory");
  volatile auto* unused = reinterpret_cast<unsigned char*>(low);
  for (std::ptrdiff_t i = 0; i < kUnused; ++i) unused[i] = 0xa5;
  with_right_cfi(400'000'000);
  bool untouched = true;
  for (std::ptrdiff_t i = 0; i < kUnused; ++i) untouched = untouched && unused[i] == 0xa5;
  if (!untouched) __builtin_trap();
}

void spin_in_a_full_fiber(Runtime runtime) {
  Strand::make(runtime, true, [](Strand& self) {
    spin_on_a_full_stack(self.stack_low());
  })->resume();
}

}  // namespace

Churn::~Churn() {
  for (auto& slot : slots_) Strand::Pointer(slot.load()).reset();
}

void Churn::step(std::uint64_t random) {
  auto& slot = slots_[random % slots_.size()];
  Strand::Pointer strand(slot.exchange(nullptr));
  random >>= 8;
  if (!strand) {
    strand = Strand::make(runtime_, (random & 1U) != 0, [random](Strand& self) {
      for (std::uint64_t i = 0; i < random % 23; ++i) {
        descend(static_cast<int>(i + 1), [&] { self.park(); });
        // Or making and ending stacks would take nearly all of the time, and of the samples.
        spin_for(1us);
      }
    });
  } else if (random % 16 == 0) {
    strand.reset();
  } else {
    strand->resume();
    if (strand->ended()) strand.reset();
  }
  strand.reset(slot.exchange(strand.release()));
  ++steps_;
}

#ifdef __x86_64__
// The profiler's signal is then delivered right at the instruction that was trapped.
static void hold_until_signalled(int) {
  const auto deadline = std::chrono::steady_clock::now() + 20ms;
  sigset_t pending;
  do {
    spin_for(20us);  // The signal is raised only in user mode.
    sigpending(&pending);
  } while (sigismember(&pending, SIGURG) == 0 && std::chrono::steady_clock::now() < deadline);
}

SCENARIO(every_instruction) {
  handle(SIGTRAP, hold_until_signalled, SA_ONSTACK, SIGURG);
  const auto ping = [](Strand& self) {
    self.park();
    const SingleStep step;
    self.park();
  };
  const Runtime runtime = runtime_named(argument);
  const auto first = Strand::make(runtime, true, ping);
  const auto second = Strand::make(runtime, false, ping);
  first->resume();
  second->resume();
  // The trap flag belongs to the thread. The first strand sets it and the second clears it, then
  // the other way round, so that switches in, out, and at the end are all stepped through.
  while (!second->ended()) {
    first->resume();
    second->resume();
  }
}
#endif

SCENARIO(painted_stacks) {
  const Runtime runtime = runtime_named(argument);
  repeat_for_cpu(300ms, [&] {
    const auto outer = [&](Strand& self) {
      const auto inner = Strand::make(
          runtime, false,
          [](Strand& coroutine) {
            spin_for(200us);
            coroutine.park();
          },
          true);
      inner->resume();
      spin_for(200us);
      self.park();
      inner->resume();
    };
    const auto strand = Strand::make(runtime, true, outer, true);
    strand->resume();
    strand->resume();
  });
}

// Boost works out a size that reaches down to address zero, and does not mind.
SCENARIO(wrong_stack_size) {
  namespace context = boost::context;
  struct NotFreed {
    void deallocate(context::stack_context&) noexcept {}
  };
  std::vector<std::byte> stack(std::size_t{64} << 10);
  const auto neighbour = Strand::make(Runtime::kBoost, true, [](Strand& self) {
    self.park();
    burn_cpu(100ms);
  });
  neighbour->resume();
  context::fiber(std::allocator_arg, context::preallocated(&stack.back(), stack.size(), {}),
                 NotFreed(),
                 [](context::fiber&& resumer) {
                   in_beta([] { burn_cpu(100ms); });
                   return std::move(resumer);
                 })
      .resume();
  neighbour->resume();
}

SCENARIO(full_stack) { spin_in_a_full_fiber(runtime_named(argument)); }

SCENARIO(small_alternate_stack) {
  static std::atomic<int> handled = 0;
  const auto stack = use_own_alternate_stack(kSmallAlternateStack);
  handle(
      SIGUSR2, [](int) { ++handled; }, SA_ONSTACK);
  spin_in_a_full_fiber(Runtime::kBoost);
  repeat_for_cpu(200ms, [] {
    const int before = handled;
    std::raise(SIGUSR2);
    REQUIRE(handled == before + 1);
  });
  stack_t now{};
  sigaltstack(nullptr, &now);
  REQUIRE(now.ss_sp == stack.data());
}

SCENARIO(running_on_alternate_stack) {
  use_own_alternate_stack(std::size_t{128} << 10);
  handle(
      SIGUSR2, [](int) { in_gamma([] { burn_cpu(200ms); }); }, SA_ONSTACK);
  Strand::make(Runtime::kBoost, true, [](Strand&) { std::raise(SIGUSR2); })->resume();
}

SCENARIO(no_alternate_stack) {
  const stack_t none{nullptr, SS_DISABLE, 0};
  REQUIRE(sigaltstack(&none, nullptr) == 0);
  spin_in_a_full_fiber(Runtime::kBoost);
}

SCENARIO(churn) {
  Churn tasks(runtime_named(argument));
  on_threads(2, [&](unsigned index) {
    std::mt19937_64 random(index);
    repeat_for_cpu(300ms, [&] { tasks.step(random()); });
  });
}

// It prints the address of a count of its progress.
SCENARIO(churn_until_told) {
  Churn tasks(Runtime::kHooks);
  std::mt19937_64 random;
  const auto& told =
      announce_ready(std::to_string(reinterpret_cast<std::uintptr_t>(&tasks.steps())));
  while (!told) tasks.step(random());
}

SCENARIO(odd_frames) {
  constexpr long kCount = 100'000;
  in_alpha([] { descend(5000, [] { burn_cpu(60ms); }); });
  in_beta([] { repeat_for_cpu(60ms, [] { without_cfi(kCount); }); });
  in_gamma([] { repeat_for_cpu(60ms, [] { with_wrong_cfi(kCount); }); });
  handle(
      SIGUSR2, [](int) { repeat_for_cpu(60ms, [] { with_right_cfi(kCount); }); }, 0);
  std::raise(SIGUSR2);
}

// A fiber that sleeps for a millisecond and parks, over and over. Prints what the kernel counted
// meanwhile: beats, times that its thread slept, and nanoseconds of CPU for it and for all others.
static void beat_and_print() {
  constexpr long kBeats = 500;
  Fiber heart({}, [] {
    in_gamma([] {
      for (const timespec millisecond{0, 1'000'000};; Fiber::park()) {
        REQUIRE(nanosleep(&millisecond, nullptr) == 0);
      }
    });
  });
  const auto counters = [] {
    rusage thread{};
    timespec process{};
    REQUIRE(getrusage(RUSAGE_THREAD, &thread) == 0);
    REQUIRE(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &process) == 0);
    const long own = cpu_time().count();
    return std::array{thread.ru_nvcsw, own, process.tv_sec * 1'000'000'000 + process.tv_nsec - own};
  };
  heart.resume();
  const auto before = counters();
  for (long beat = 0; beat < kBeats; ++beat) heart.resume();
  const auto after = counters();
  std::printf("%ld %ld %ld %ld\n", kBeats, after[0] - before[0], after[1] - before[1],
              after[2] - before[2]);
  std::fflush(stdout);
}

SCENARIO(crowd_and_heartbeat) {
  constexpr std::size_t kTasks = 100'000;
  constexpr std::size_t kStack = 4096;
  beat_and_print();
  const std::unique_ptr<std::byte[]> memory(new std::byte[kTasks * kStack]);
  std::deque<Fiber> fibers;
  for (std::size_t i = 0; i < kTasks; ++i) {
    fibers
        .emplace_back(FiberOptions{.stack = {&memory[i * kStack], kStack}},
                      [] {
                        for (;;) Fiber::park();
                      })
        .resume();
  }
  // Each has moved, so the listener must walk them all again while the heart beats.
  for (Fiber& fiber : fibers) fiber.resume();
  beat_and_print();
  std::_Exit(0);
}
