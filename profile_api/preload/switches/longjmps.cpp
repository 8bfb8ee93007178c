// Follows the C library's longjmp when it leaves the stack. The wrappers of setjmp, which must have
// no frame, are in the processor's file.
#include <dlfcn.h>

#include <csetjmp>
#include <utility>

#include "../interposed_switch.hpp"
#include "../next_function.hpp"
#include "fiberscope/hooks.h"
#include "hook.hpp"
#include "scheduler_hooks/followed_switches.hpp"

namespace fiberscope {

extern "C" {
[[gnu::used]] constinit std::array<void*, 3> fiberscope_next_setjmps{};

[[gnu::used]] void fiberscope_look_up_setjmps() noexcept {
  fiberscope_next_setjmps = {find_next_function("setjmp"), find_next_function("_setjmp"),
                             find_next_function("__sigsetjmp")};
}
}

namespace {

// What the C library XORs the pointers in a jmp_buf with. Empty before this library's constructors,
// and if a trial shows that a jmp_buf is not laid out as expected.
const std::optional<std::uintptr_t> kPointerGuard = []() -> std::optional<std::uintptr_t> {
  jmp_buf buffer;
  if (_setjmp(buffer) != 0) return std::nullopt;
  const SavedContext truth = std::exchange(fiberscope_last_setjmp, {});
  const processor::JumpTarget saved = processor::jump_target(buffer, 0);
  const std::uintptr_t guard = saved.pc ^ truth.pc;
  return (saved.sp ^ guard) == truth.sp ? std::optional(guard) : std::nullopt;
}();

[[gnu::always_inline]] inline void before_longjmp(const SavedContext& from, const void* buffer,
                                                  InterposedSwitch& routine) noexcept {
  if (!kPointerGuard) return;
  const auto [sp, pc] = processor::jump_target(buffer, *kPointerGuard);
  // The slow way gets copies, so that the quick one can keep all in registers.
  if (follow_jump_quickly(from, {sp, pc, true}) ||
      follow_jump({from.pc, from.sp, from.fp}, {sp, pc, true}, true)) {
    routine.note_use();
  }
}

}  // namespace
}  // namespace fiberscope

#define WRAP_LONGJMP(name)                                                                       \
  FIBERSCOPE_NEXT(name, void(void*, int));                                                       \
  static fiberscope::InterposedSwitch routine_##name(#name, fiberscope::SwitchKind::kLongjmp);   \
  FIBERSCOPE_API void wrapped_##name(void* buffer, int value) __asm__(#name);                    \
  void wrapped_##name(void* buffer, int value) {                                                 \
    fiberscope::before_longjmp(fiberscope::caller_context(), buffer, routine_##name);            \
    next_##name.get()(buffer, value);                                                            \
  }

// NOLINTBEGIN(bugprone-reserved-identifier): the C library's names.
WRAP_LONGJMP(longjmp)
WRAP_LONGJMP(_longjmp)
WRAP_LONGJMP(siglongjmp)
WRAP_LONGJMP(__longjmp_chk)
// NOLINTEND(bugprone-reserved-identifier)
