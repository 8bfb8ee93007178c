// What the unwinder knows about x86-64. Register numbers are those of the psABI's DWARF mapping.
#pragma once

#include <ucontext.h>

#include <array>
#include <cstddef>
#include <cstdint>

#ifndef __x86_64__
#error "fiberscope supports x86-64 Linux only"
#endif

namespace fiberscope::processor {

// rbx is the only callee-saved register besides rbp that frames are addressed by in practice
// (the loader's lazy-binding trampolines do it).
inline constexpr unsigned kAux = 3;
inline constexpr unsigned kFp = 6;
inline constexpr unsigned kSp = 7;
inline constexpr unsigned kPc = 16;
inline constexpr unsigned kRegisterCount = 17;

// Bytes below the stack pointer that a function may use without moving it.
inline constexpr std::uintptr_t kRedZone = 128;

inline std::array<std::uintptr_t, kRegisterCount> dwarf_registers(const ucontext_t& context) {
  constexpr std::array<int, kRegisterCount> kSlots = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  std::array<std::uintptr_t, kRegisterCount> values{};
  for (std::size_t i = 0; i < kSlots.size(); ++i) {
    values[i] = static_cast<std::uintptr_t>(context.uc_mcontext.gregs[kSlots[i]]);
  }
  return values;
}

}  // namespace fiberscope::processor
