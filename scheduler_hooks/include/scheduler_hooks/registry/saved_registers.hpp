// Where a suspended stack is walked from: the registers of a live frame at one of its calls.
// Taking them at a call, rather than from the scheduler's own saved context, means that no
// library's context layout has to be known.
#pragma once

#include "base/relaxed.hpp"
#include "scheduler_hooks/processor.hpp"

namespace fiberscope {

struct SavedRegisters {
  std::uintptr_t pc = 0;  // A return address, which may be signed.
  std::uintptr_t sp = 0;  // Zero when there is no context.
  std::uintptr_t fp = 0;
};

// The context of whoever called the function that this is inlined into, which must not itself be
// inlined.
[[gnu::always_inline]] inline SavedRegisters caller_registers() noexcept {
  return {reinterpret_cast<std::uintptr_t>(__builtin_return_address(0)),
          processor::caller_stack_pointer(),
          *static_cast<const std::uintptr_t*>(__builtin_frame_address(0))};
}

class SharedRegisters {
 public:
  [[nodiscard]] SavedRegisters get() const noexcept { return {pc_.get(), sp_.get(), fp_.get()}; }
  void set(const SavedRegisters& context) noexcept {
    pc_.set(context.pc);
    sp_.set(context.sp);
    fp_.set(context.fp);
  }

 private:
  Relaxed<std::uintptr_t> pc_;
  Relaxed<std::uintptr_t> sp_;
  Relaxed<std::uintptr_t> fp_;
};

}  // namespace fiberscope
