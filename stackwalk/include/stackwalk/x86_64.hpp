// What the unwinder knows about x86-64. Register numbers are those of the psABI's DWARF mapping.
#pragma once

#include <elf.h>
#include <ucontext.h>

#include <array>
#include <cstddef>
#include <optional>

#include "stackwalk/frame_shape.hpp"

namespace fiberscope::processor {

inline constexpr unsigned kElfMachine = EM_X86_64;

// The one register that a cached rule restores besides the pc and the stack and frame pointers. It
// is rbx, by which the loader's lazy-binding trampolines address their frames.
inline constexpr unsigned kAux = 3;
inline constexpr unsigned kFp = 6;
inline constexpr unsigned kSp = 7;
inline constexpr unsigned kPc = 16;
inline constexpr unsigned kReturn = kPc;  // The column that holds the return address.
inline constexpr unsigned kRegisterCount = 17;

// Bytes below the stack pointer that a function may use without moving it.
inline constexpr std::uintptr_t kRedZone = 128;
inline constexpr unsigned kInstructionAlignmentBits = 0;
inline constexpr bool kHasLinkRegister = false;
// Whether implied_row() is needed. Here it is for PLT stubs, which only GNU's linkers describe.
inline constexpr bool kImpliesRows = true;

// Return addresses carry no signature here, and unwind information uses only real registers.
constexpr std::uintptr_t code_address_mask() noexcept { return ~std::uintptr_t{0}; }
inline std::optional<std::uintptr_t> pseudo_register(std::uint64_t) noexcept { return {}; }

#ifndef FIBERSCOPE_OTHER_PROCESSOR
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
#endif

// Whether the eight bytes before an address, as one word, end in a call instruction.
constexpr bool ends_in_call(std::uint64_t code) noexcept {
  const auto byte = [code](unsigned from_end) { return code >> (64 - 8 * from_end) & 0xffU; };
  if (byte(5) == 0xe8) return true;  // A direct call, with four bytes of offset.
  // An indirect call is ff, a ModRM byte with 2 in its middle, and then the SIB byte and the
  // displacement that the ModRM byte asks for: two to seven bytes in all.
  for (unsigned size = 2; size <= 7; ++size) {
    const std::uint64_t modrm = byte(size - 1);
    if (byte(size) != 0xff || (modrm >> 3 & 7U) != 2) continue;
    const std::uint64_t mode = modrm >> 6;
    const bool has_sib = mode != 3 && (modrm & 7U) == 4;
    const std::uint64_t base = (has_sib && size > 2 ? byte(size - 2) : modrm) & 7U;
    const unsigned displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    if (size == 2 + (has_sib ? 1 : 0) + displacement) return true;
  }
  return false;
}

// Where that call goes, if it is a direct one. Otherwise zero.
constexpr std::uintptr_t direct_call_target(std::uint64_t code, std::uintptr_t after) noexcept {
  const auto offset = static_cast<std::uintptr_t>(static_cast<std::int32_t>(code >> 32));
  return (code >> 24 & 0xffU) == 0xe8 ? after + offset : 0;
}

// A function's first bytes, and how far they move the stack pointer with `sub $N, %rsp`.
using Prologue = std::array<std::uint8_t, 48>;
constexpr std::uintptr_t least_locals(const Prologue& code) noexcept {
  for (std::size_t at = 0; at + 7 <= code.size(); ++at) {
    if (code[at] != 0x48 || code[at + 2] != 0xec) continue;
    if (code[at + 1] == 0x83) return code[at + 3] & 0x78U;
    if (code[at + 1] == 0x81) {
      return std::uintptr_t{code[at + 3]} | std::uintptr_t{code[at + 4]} << 8 |
             std::uintptr_t{code[at + 5]} << 16;
    }
  }
  return 0;
}

// That leaves 34 bits of a cache entry for the tag of a 47-bit address. See RuleCache.
inline constexpr unsigned kRuleBits = 30;

// A FrameShape in the bits of a Rule. Bits 3 to 17 hold the size of a frame below 256 KiB. Then six
// bits each say how many words below the CFA rbp and rbx are saved. The return address is always
// one word below it.
struct PackedShape {
  static constexpr std::uint32_t kOffsetMask = 0x3fff8;
  static constexpr std::uint32_t kSlotMask = 0x3f;
  static constexpr unsigned kFpShift = 18;
  static constexpr unsigned kAuxShift = 24;

  static constexpr std::uint32_t pack(const FrameShape& shape) noexcept {
    return static_cast<std::uint32_t>((shape.cfa_offset & kOffsetMask) |
                                      (shape.fp_distance / 8 & kSlotMask) << kFpShift |
                                      (shape.aux_distance / 8 & kSlotMask) << kAuxShift);
  }
  static constexpr FrameShape unpack(std::uint32_t bits) noexcept {
    return {bits & kOffsetMask, 8, std::uintptr_t{bits >> kFpShift & kSlotMask} * 8,
            std::uintptr_t{bits >> kAuxShift & kSlotMask} * 8};
  }
};

}  // namespace fiberscope::processor
