// Where a walk starts.
#pragma once

#include "stackwalk/processor.hpp"

namespace fiberscope {

// The instruction that a thread would execute next.
enum class InterruptedAddress : std::uintptr_t {};
// The instruction after a call. It may belong to the next function, so it is looked up minus one.
enum class ReturnAddress : std::uintptr_t {};

// Indexed by DWARF number. Zero means unknown, which is safe because no frame lies at address zero.
struct Registers {
  std::array<std::uintptr_t, processor::kRegisterCount> values{};
  bool interrupted = false;  // Whether the pc is an InterruptedAddress and not a ReturnAddress.

#ifndef FIBERSCOPE_OTHER_PROCESSOR
  static Registers of_signal(const ucontext_t& context) noexcept {
    return {processor::dwarf_registers(context), true};
  }
#endif
  static Registers at(InterruptedAddress pc, std::uintptr_t sp, std::uintptr_t fp) noexcept {
    Registers registers = at(static_cast<ReturnAddress>(pc), sp, fp);
    registers.interrupted = true;
    return registers;
  }
  static Registers at(ReturnAddress pc, std::uintptr_t sp, std::uintptr_t fp) noexcept {
    Registers registers;
    registers.values[processor::kPc] = static_cast<std::uintptr_t>(pc);
    registers.values[processor::kSp] = sp;
    registers.values[processor::kFp] = fp;
    return registers;
  }

  [[nodiscard]] std::uintptr_t sp() const noexcept { return values[processor::kSp]; }
  // An address inside the instruction that this frame is executing.
  [[nodiscard]] std::uintptr_t lookup_address() const noexcept {
    return values[processor::kPc] - (interrupted ? 0 : 1);
  }
};

}  // namespace fiberscope
