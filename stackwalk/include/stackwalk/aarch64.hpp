// What the unwinder knows about AArch64. Register numbers are those of Arm's DWARF mapping.
#pragma once

#include <elf.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <optional>

#include "stackwalk/frame_shape.hpp"

namespace fiberscope::processor {

inline constexpr unsigned kElfMachine = EM_AARCH64;

inline constexpr unsigned kFp = 29;
inline constexpr unsigned kReturn = 30;
inline constexpr unsigned kSp = 31;
inline constexpr unsigned kPc = 32;
inline constexpr unsigned kRegisterCount = 33;
// The one register that a cached rule restores besides the pc and the stack and frame pointers.
// Frames are addressed only by those two here, so it can be the link register.
inline constexpr unsigned kAux = kReturn;

inline constexpr std::uintptr_t kRedZone = 0;
inline constexpr unsigned kInstructionAlignmentBits = 2;
inline constexpr bool kHasLinkRegister = true;
inline constexpr bool kImpliesRows = true;

// The bits of a return address that are not its signature. Asking the processor to strip one
// works for any size of address, and does nothing where there is no pointer authentication.
// Bit 55 selects the kernel's half of memory, so the probe has only the bits below it.
// For another program's stack, this and pseudo_register() assume a machine like ours.
inline std::uintptr_t code_address_mask() noexcept {
#ifdef FIBERSCOPE_OTHER_PROCESSOR
  return (std::uintptr_t{1} << 48) - 1;  // Linux maps nothing higher unless a program asks.
#else
  std::uintptr_t mask = (std::uintptr_t{1} << 55) - 1;
  asm("mov x30, %0\n hint 7  // xpaclri\n mov %0, x30" : "+r"(mask) : : "x30");
  return mask;
#endif
}

// The value of a DWARF register that no thread saves. The only one is the length of an SVE vector,
// which sizes the frames that hold one.
std::optional<std::uintptr_t> pseudo_register(std::uint64_t number) noexcept;

#ifndef FIBERSCOPE_OTHER_PROCESSOR
inline std::array<std::uintptr_t, kRegisterCount> dwarf_registers(const ucontext_t& context) {
  std::array<std::uintptr_t, kRegisterCount> values{};
  std::copy_n(context.uc_mcontext.regs, kSp, values.begin());
  values[kSp] = context.uc_mcontext.sp;
  values[kPc] = context.uc_mcontext.pc;
  return values;
}
#endif

// Whether the eight bytes before an address, as one word, end in a call instruction.
constexpr bool ends_in_call(std::uint64_t code) noexcept {
  const std::uint64_t last = code >> 32;
  return (last & 0xfc000000) == 0x94000000 ||  // bl
         (last & 0xfefff000) == 0xd63f0000;    // blr, with or without authentication
}

// Where that call goes, if it is a direct one. Otherwise zero.
constexpr std::uintptr_t direct_call_target(std::uint64_t code, std::uintptr_t after) noexcept {
  const auto offset = static_cast<std::uintptr_t>(static_cast<std::int32_t>(code >> 32 << 6) >> 4);
  return (code >> 32 & 0xfc000000) == 0x94000000 ? after - 4 + offset : 0;
}

// A frame record may lie below the locals here, so a function's first bytes rule nothing out.
using Prologue = std::uint32_t;
constexpr std::uintptr_t least_locals(Prologue /*code*/) noexcept { return 0; }

// Two bits fewer than on x86-64, which leaves the cache room for 52-bit addresses.
inline constexpr unsigned kRuleBits = 28;

// The frame pointer is saved just below the return address, or not at all. GCC puts the pair near
// the bottom of a frame and Clang near the top, so its place is counted from either end.
//
// In a Rule, bit 3 says whether it is saved, bits 4 to 17 hold the size of a frame below 256 KiB,
// nine bits hold the return address's place in words, and bit 27 says from which end.
struct PackedShape {
  static constexpr std::uint32_t kSavesFp = 8;
  static constexpr std::uint32_t kOffsetMask = 0x3fff0;
  static constexpr unsigned kSlotShift = 18;
  static constexpr std::uint32_t kSlotMask = 0x1ff;
  static constexpr std::uint32_t kFromBottom = 1U << 27;

  static constexpr std::uint32_t pack(const FrameShape& shape) noexcept {
    const bool from_bottom = shape.return_distance / 8 > kSlotMask;
    const std::uintptr_t place =
        from_bottom ? shape.cfa_offset - shape.return_distance : shape.return_distance;
    return static_cast<std::uint32_t>(
        (shape.cfa_offset & kOffsetMask) | (shape.fp_distance != 0 ? kSavesFp : 0) |
        (place / 8 & kSlotMask) << kSlotShift | (from_bottom ? kFromBottom : 0));
  }
  static constexpr FrameShape unpack(std::uint32_t bits) noexcept {
    const std::uintptr_t offset = bits & kOffsetMask;
    const std::uintptr_t place = std::uintptr_t{bits >> kSlotShift & kSlotMask} * 8;
    const std::uintptr_t distance = (bits & kFromBottom) != 0 ? offset - place : place;
    return {offset, distance, (bits & kSavesFp) != 0 ? distance + 8 : 0, distance};
  }
};

}  // namespace fiberscope::processor
