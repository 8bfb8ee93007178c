#include "workloads/work.hpp"

#include <alloca.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <map>
#include <random>
#include <sstream>

namespace workload {
namespace {

using Clock = std::chrono::steady_clock;

// After a call, it keeps that from being a tail call. A number of its own keeps two functions
// apart.
template <int kNumber = 0>
[[gnu::always_inline]] inline void keep(const void* pointer = nullptr) {
  asm volatile("" : : "r"(pointer), "r"(kNumber) : "memory");
}

[[gnu::noinline]] void format_numbers(unsigned seed) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%u %g", seed, std::pow(seed, 0.37));
  std::ostringstream stream;
  stream << std::strtod(text.data(), nullptr) << text.data();
  std::map<std::string, unsigned> words = {{stream.str(), seed}};
  keep(&words);
}

[[gnu::noinline]] void sort_through_libc(unsigned seed) {
  std::array<unsigned, 12> numbers{};
  for (unsigned& number : numbers) number = seed = seed * 1103515245 + 12345;
  std::qsort(numbers.data(), numbers.size(), sizeof(unsigned),
             [](const void* a, const void* b) { return std::memcmp(a, b, sizeof(unsigned)); });
  keep(&numbers);
}

[[gnu::noinline]] void with_huge_frame(unsigned seed) {
  std::array<char, 300'000> block;
  keep(block.data());
  sort_through_libc(seed);
  keep();
}

[[gnu::noinline]] void with_realigned_and_sized_frame(unsigned seed, bool huge_frame) {
  alignas(256) std::array<char, 256> aligned;
  keep(aligned.data());
  keep(alloca(seed % 512 + 1));
  (huge_frame ? with_huge_frame : sort_through_libc)(seed);
  keep();
}

}  // namespace

[[gnu::noinline]] void in_alpha(const Body& body) {
  body();
  keep<1>();
}

[[gnu::noinline]] void in_beta(const Body& body) {
  body();
  keep<2>();
}

[[gnu::noinline]] void in_gamma(const Body& body) {
  body();
  keep<3>();
}

[[gnu::noinline]] void descend(int frames, const Body& body) {
  if (frames > 1) {
    descend(frames - 1, body);
  } else {
    body();
  }
  keep();
}

[[gnu::noinline]] std::chrono::nanoseconds spin_for(std::chrono::nanoseconds duration) {
  const Clock::time_point start = Clock::now();
  for (;;) {
    if (const auto taken = Clock::now() - start; taken >= duration) return taken;
  }
}

std::chrono::nanoseconds spin_about(std::chrono::nanoseconds duration) {
  static thread_local std::minstd_rand random;
  const std::chrono::nanoseconds extra(
      std::uniform_int_distribution<std::int64_t>(0, duration.count())(random));
  return spin_for(duration / 2 + extra);
}

[[gnu::noinline]] void spin_until_set(const std::atomic<bool>& flag) {
  while (!flag.load(std::memory_order_relaxed)) {
  }
}

std::chrono::nanoseconds cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

void repeat_for_cpu(std::chrono::nanoseconds duration, const Body& body) {
  const auto end = cpu_time() + duration;
  do {
    // The CPU clock is a system call, and must not become the work.
    const Clock::time_point next_look = Clock::now() + 1ms;
    do {
      body();
    } while (Clock::now() < next_look);
  } while (cpu_time() < end);
}

[[gnu::noinline]] void burn_cpu(std::chrono::nanoseconds duration) {
  repeat_for_cpu(duration, [] { spin_for(100us); });
  keep();
}

[[gnu::noinline]] void varied_work(unsigned seed, bool huge_frame) {
  descend(static_cast<int>(seed % 7), [=] {
    format_numbers(seed);
    with_realigned_and_sized_frame(seed, huge_frame);
    spin_for(0ns);
  });
  keep();
}

}  // namespace workload

#ifdef __x86_64__
// The trap flag is changed in assembly, where the push has unwind information and no red zone.
asm(R"(
  .pushsection .text
flip_trap_flag:
  .cfi_startproc
  pushfq
  .cfi_adjust_cfa_offset 8
  xorq $0x100, (%rsp)
  popfq
  .cfi_adjust_cfa_offset -8
  ret
  .cfi_endproc
  .popsection
)");
extern "C" [[gnu::visibility("hidden")]] void flip_trap_flag();

workload::SingleStep::SingleStep() { flip_trap_flag(); }
workload::SingleStep::~SingleStep() { flip_trap_flag(); }
#endif
