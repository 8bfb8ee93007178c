// The adapters, given switch functions that are not laid out as they expect. Standing down is for
// good, so each case has a process of its own.
#include <gtest/gtest.h>

#include <boost/context/detail/fcontext.hpp>

#include "scheduler_hooks/adapters/fcontext_adapter.hpp"
#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/adapters/ucontext_adapter.hpp"

namespace fiberscope::test {
namespace {

template <typename To, typename From>
To as(From* function) {
  return reinterpret_cast<To>(reinterpret_cast<void (*)()>(function));
}

const Fcontext kBoost = {as<decltype(Fcontext::make)>(boost::context::detail::make_fcontext),
                         as<decltype(Fcontext::jump)>(boost::context::detail::jump_fcontext),
                         as<decltype(Fcontext::ontop)>(boost::context::detail::ontop_fcontext)};

// Boost's, but a context is named by an address `kShift` bytes above its registers.
template <std::ptrdiff_t kShift>
struct Shifted {
  static inline FiberEntry entry = nullptr;

  static void* moved(void* context, std::ptrdiff_t by) { return static_cast<char*>(context) + by; }
  static Transfer named(Transfer from) { return {moved(from.context, kShift), from.data}; }

  static constexpr Fcontext kFunctions = {
      [](void* top, std::size_t size, FiberEntry given) {
        entry = given;
        return moved(kBoost.make(top, size, [](Transfer from) { entry(named(from)); }), kShift);
      },
      [](void* to, void* data) { return named(kBoost.jump(moved(to, -kShift), data)); },
      [](void* to, void* data, OnTop function) {
        return named(kBoost.ontop(moved(to, -kShift), data, function));
      }};
};

[[noreturn]] void exit_with_verdict() {
  if (const char* fault = layout_fault.load()) std::fputs(fault, stderr);
  _exit(adapters_stood_down.get() ? 1 : 0);
}

// Adds up 1 to 10 in a fiber, and says how the adapter took it.
[[noreturn]] void count_with(const Fcontext& functions) {
  static const Fcontext* real;
  alignas(16) static std::array<std::byte, 1 << 16> stack;
  real = &functions;
  const FiberEntry count = [](Transfer from) {
    for (int number = 1;; ++number) {
      from = fiberscope_fcontext_switch(from.context, &number, nullptr, real);
    }
  };
  Transfer from{
      fiberscope_fcontext_make(stack.data() + stack.size() - 256, stack.size() - 256, count, real),
      {}};
  int sum = 0;
  for (int turn = 0; turn < 10; ++turn) {
    from = fiberscope_fcontext_switch(from.context, nullptr, nullptr, real);
    sum += *static_cast<int*>(from.data);
  }
  std::fprintf(stderr, "sum %d, %d tracked, ", sum, static_cast<int>(task_table.fibers_created()));
  exit_with_verdict();
}

void expect_refusal(const Fcontext& functions, const std::string& reason) {
  EXPECT_EXIT(count_with(functions), testing::ExitedWithCode(1), "sum 55, 0 tracked, .*" + reason);
}

TEST(Layout, OfBoostIsAccepted) {
  EXPECT_EXIT(count_with(kBoost), testing::ExitedWithCode(0), "^sum 55, 1 tracked");
}

TEST(Layout, OfOurOwnWrappersIsAccepted) {
  constexpr Fcontext kWrapped = {
      [](void* top, std::size_t size, FiberEntry entry) {
        return fiberscope_fcontext_make(top, size, entry, &kBoost);
      },
      [](void* to, void* data) { return fiberscope_fcontext_switch(to, data, nullptr, &kBoost); },
      [](void* to, void* data, OnTop function) {
        return fiberscope_fcontext_switch(to, data, function, &kBoost);
      }};
  EXPECT_EXIT(count_with(kWrapped), testing::ExitedWithCode(0), "^sum 55, 1 tracked");
}

TEST(Layout, WithRegistersBelowTheContextIsRefused) {
  expect_refusal(Shifted<64>::kFunctions, "below a saved context");
}

TEST(Layout, WithALargeContextIsRefused) {
  expect_refusal(Shifted<-2048>::kFunctions, "does not lie next to the frames");
}

TEST(Layout, ThatWritesAboveTheStackIsRefused) {
  Fcontext functions = kBoost;
  functions.make = [](void* top, std::size_t size, FiberEntry entry) {
    *static_cast<std::size_t*>(top) = size;
    return kBoost.make(top, size, entry);
  };
  expect_refusal(functions, "above the top");
}

TEST(Layout, WhoseOntopRunsBeforeTheJumpIsRefused) {
  Fcontext functions = kBoost;
  functions.ontop = [](void* to, void* data, OnTop function) {
    return kBoost.jump(to, function({nullptr, data}).data);
  };
  expect_refusal(functions, "ontop_fcontext");
}

void make_elsewhere(ucontext_t* context, void (*)(), int, ...) { context->uc_mcontext = {}; }

void make_through_adapter(MakeContext real, ucontext_t* context, int count, ...) {
  std::va_list arguments;
  va_start(arguments, count);
  make_ucontext(
      real, context, [] {}, count, arguments);
  va_end(arguments);
}

TEST(Layout, OfAUcontextWithItsStackPointerElsewhereIsRefused) {
  const auto make_with = [](MakeContext real) {
    alignas(16) static std::array<std::byte, 1 << 16> stack;
    ucontext_t context{};
    getcontext(&context);
    context.uc_stack = {stack.data(), 0, stack.size()};
    make_through_adapter(real, &context, 0);
    exit_with_verdict();
  };
  EXPECT_EXIT(make_with(makecontext), testing::ExitedWithCode(0), "^$");
  EXPECT_EXIT(make_with(make_elsewhere), testing::ExitedWithCode(1), "stack pointer");
}

}  // namespace
}  // namespace fiberscope::test
