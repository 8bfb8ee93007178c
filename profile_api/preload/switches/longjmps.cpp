// Follows the C library's longjmp when it leaves the stack. The wrappers of setjmp, which must have
// no frame, are in the processor's file.
#include <dlfcn.h>

#include <csetjmp>
#include <utility>

#include "../interposed_switch.hpp"
#include "../next_function.hpp"
#include "fiberscope/hooks.h"
#include "hook.hpp"
#include "scheduler_hooks/adapters/followed_switches.hpp"
#include "scheduler_hooks/adapters/stack_room.hpp"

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
  const SavedRegisters truth = std::exchange(fiberscope_last_setjmp, {});
  const auto [sp, pc] = processor::jump_target(buffer, 0);
  const std::uintptr_t guard = pc ^ truth.pc;
  return (sp ^ guard) == truth.sp ? std::optional(guard) : std::nullopt;
}();

struct WrappedLongjmp {
  Next<void(void*, int)>& next;
  InterposedSwitch& routine;
  Relaxed<bool> has_switched;  // And so the guard is known.
};

// Apart, and with the context in registers, so that the usual jump has little to save.
[[gnu::noinline]] void longjmp_slowly(void* buffer, int value, WrappedLongjmp& wrapped,
                                      std::uintptr_t from_pc, std::uintptr_t from_sp,
                                      std::uintptr_t from_fp) {
  if (kPointerGuard) {
    const auto [sp, pc] = processor::jump_target(buffer, *kPointerGuard);
    const SavedRegisters from{from_pc, from_sp, from_fp};
    const Landing landing{sp, pc, true};
    const auto follow = [&] {
      if (!follow_jump(from, landing, true)) return;
      wrapped.routine.note_use();
      wrapped.has_switched.set(true);
    };
    // Most jumps only handle an error, which takes no room and is not worth two system calls.
    const Task* task = running_task();
    task != nullptr && task->holds(sp) ? follow() : with_stack_room(follow);
  }
  wrapped.next.get()(buffer, value);
}

[[gnu::always_inline]] inline void wrap_longjmp(void* buffer, int value, WrappedLongjmp& wrapped,
                                                const SavedRegisters& from) {
  auto* const next = wrapped.next.known();
  if (wrapped.has_switched.get() && next != nullptr) {
    const auto [sp, pc] = processor::jump_target(buffer, *kPointerGuard);
    if (follow_jump_quickly(from, {sp, pc, true})) return next(buffer, value);
  }
  longjmp_slowly(buffer, value, wrapped, from.pc, from.sp, from.fp);
}

}  // namespace
}  // namespace fiberscope

#define WRAP_LONGJMP(name)                                                                     \
  FIBERSCOPE_NEXT(name, void(void*, int));                                                     \
  static fiberscope::InterposedSwitch routine_##name(#name, fiberscope::SwitchKind::kLongjmp); \
  static constinit fiberscope::WrappedLongjmp state_##name{next_##name, routine_##name};       \
  FIBERSCOPE_API void wrapped_##name(void* buffer, int value) __asm__(#name);                  \
  void wrapped_##name(void* buffer, int value) {                                               \
    fiberscope::wrap_longjmp(buffer, value, state_##name, fiberscope::caller_registers());     \
  }

// NOLINTBEGIN(bugprone-reserved-identifier): the C library's names.
WRAP_LONGJMP(longjmp)
WRAP_LONGJMP(_longjmp)
WRAP_LONGJMP(siglongjmp)
WRAP_LONGJMP(__longjmp_chk)
// NOLINTEND(bugprone-reserved-identifier)
