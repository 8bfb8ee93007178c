// The unwinder against libgcc's, from inside a signal handler.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unwind.h>

#include <algorithm>
#include <csignal>
#include <ctime>

#include "stackwalk/self/loaded_modules.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/walk.hpp"
#include "workloads/work.hpp"

namespace fiberscope::test {
namespace {

using namespace workload;

constexpr std::size_t kDepth = 128;
#ifdef FIBERSCOPE_EMULATED
constexpr unsigned kInterruptions = 2'000;
#else
constexpr unsigned kInterruptions = 10'000;
#endif

struct Trace {
  std::uintptr_t interrupted = 0;
  std::array<std::uintptr_t, kDepth> addresses{};
  std::size_t depth = 0;
};

// Keeps the frames from the interrupted one down, each as an address inside its instruction.
_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* raw) {
  auto& trace = *static_cast<Trace*>(raw);
  int exact = 0;
  const std::uintptr_t pc = _Unwind_GetIPInfo(context, &exact);
  if (pc != 0 && trace.depth < kDepth && (trace.depth > 0 || pc == trace.interrupted)) {
    trace.addresses[trace.depth++] = pc - (exact != 0 ? 0 : 1);
  }
  return _URC_NO_REASON;
}

class Oracle : public testing::Test {
 protected:
  Oracle() {
    pthread_attr_t attributes;
    void* low = nullptr;
    std::size_t size = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    bounds_.range.low = reinterpret_cast<std::uintptr_t>(low);
    bounds_.range.high = bounds_.range.low + size;
    self = this;
    // libgcc sets itself up on its first walk, which is not for a handler.
    Trace unused;
    _Unwind_Backtrace(note_frame, &unused);
  }

  static void compare_on(int signal) {
    struct sigaction action {};
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    action.sa_sigaction = [](int, siginfo_t*, void* context) {
      self->compare(*static_cast<ucontext_t*>(context));
    };
    sigaction(signal, &action, nullptr);
  }

  void compare(const ucontext_t& context) {
    const Registers registers = Registers::of_signal(context);
    Trace expected{.interrupted = registers.lookup_address()};
    _Unwind_Backtrace(note_frame, &expected);
    std::array<Frame, kDepth> frames;
    const Walk walked = walk(code_, registers, bounds_, StackMemory(), frames);
    // libgcc gives up in a stub that has no unwind information. The caller is known all the same.
    const bool in_stub = processor::kImpliesRows && expected.depth == 1;
    if (in_stub) {
      const std::uintptr_t link = registers.values[processor::kReturn];
      expected.addresses[expected.depth++] = (link & processor::code_address_mask()) - 1;
    }
    bool same = walked.end == WalkEnd::kRoot &&
                (in_stub ? walked.depth > expected.depth : walked.depth == expected.depth);
    for (std::size_t i = 0; same && i < expected.depth; ++i) {
      same = frames[i].address() == expected.addresses[i];
    }
    if (!same && mismatches_++ == 0) first_mismatch_ = expected.interrupted;
    if (++compared_ < wanted_) arm_timer();
  }

  static void interrupt_varied_work(unsigned times) {
    // The work takes far longer under an emulator, and so does the return from a handler.
    varied_work(0);
    const auto began = cpu_time();
    varied_work(0);
    self->shortest_delay_ns_ = std::clamp<long>((cpu_time() - began).count() / 16, 20'000, 500'000);
    compare_on(SIGALRM);
    ASSERT_EQ(timer_create(CLOCK_MONOTONIC, nullptr, &self->timer_), 0);
    self->wanted_ = times;
    self->arm_timer();
    for (unsigned seed = 0; self->compared_ < times; ++seed) varied_work(seed);
    timer_delete(self->timer_);
    self->expect_agreement(times);
  }

  // One shot at a time, so that a slow handler cannot starve the work.
  void arm_timer() {
    const long delay_ns = shortest_delay_ns_ * (1000 + compared_ * 7919 % 1000) / 1000;
    const itimerspec shot{.it_value = {0, delay_ns}};
    timer_settime(timer_, 0, &shot, nullptr);
  }

  void expect_agreement(unsigned least) {
    EXPECT_GE(compared_, least);
    Dl_info place{};
    dladdr(reinterpret_cast<void*>(first_mismatch_), &place);
    EXPECT_EQ(mismatches_, 0U) << "of " << compared_ << ", first in " << place.dli_fname << "+0x"
                               << std::hex
                               << first_mismatch_ -
                                      reinterpret_cast<std::uintptr_t>(place.dli_fbase);
  }

  static inline Oracle* self = nullptr;
  const CodeMap code_{LoadedModules().list(), own_memory()};
  StackBounds bounds_;
  std::atomic<unsigned> compared_ = 0;
  std::atomic<unsigned> mismatches_ = 0;
  std::uintptr_t first_mismatch_ = 0;
  timer_t timer_{};
  unsigned wanted_ = 0;
  long shortest_delay_ns_ = 0;
};

TEST_F(Oracle, AgreesAtRandomInterruptions) { interrupt_varied_work(kInterruptions); }

TEST_F(Oracle, AgreesThroughASignalHandlersFrame) {
  std::signal(SIGUSR1, [](int) { interrupt_varied_work(kInterruptions / 20); });
  in_alpha([] { std::raise(SIGUSR1); });
}

#ifdef __x86_64__
// The first calls also go through the loader's lazy binding.
TEST_F(Oracle, AgreesAtEveryInstruction) {
  compare_on(SIGTRAP);
  {
    const SingleStep step;
    varied_work(5);
  }
  expect_agreement(5'000);
}

TEST_F(Oracle, AgreesAtEveryInstructionOfASignalHandler) {
  compare_on(SIGTRAP);
  std::signal(SIGUSR1, [](int) {
    const SingleStep step;
    descend(20, [] {});
  });
  in_alpha([] { std::raise(SIGUSR1); });
  expect_agreement(100);
}
#endif

}  // namespace
}  // namespace fiberscope::test
