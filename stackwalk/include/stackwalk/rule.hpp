// How to step from a frame to its caller's: a row of unwind information (CfiRow), reduced to so few
// bits that it shares one atomic word of the cache with its address. Nearly every row fits.
//
// Bits 0 and 1 hold the kind, and bit 2 whether the module is unloadable. The rest hold a
// FrameShape, as processor::PackedShape packs it.
#pragma once

#include <cstdint>

#include "stackwalk/cfi_row.hpp"

namespace fiberscope {

class Rule {
 public:
  static constexpr unsigned kBits = processor::kRuleBits;

  enum class Kind : std::uint8_t {
    kFromSp,   // The caller's stack pointer (the CFA) is ours plus an offset.
    kFromFp,   // The same from the frame pointer.
    kRoot,     // The outermost frame of a thread.
    kGeneral,  // The row does not fit and must be interpreted, or there is none.
  };

  explicit constexpr Rule(std::uint32_t bits) noexcept : bits_(bits) {}
  static Rule reduce(const std::optional<CfiRow>& row, bool unloadable) noexcept;

  [[nodiscard]] std::uint32_t bits() const noexcept { return bits_; }
  [[nodiscard]] Kind kind() const noexcept { return static_cast<Kind>(bits_ & kKindMask); }
  // Whether the code can be unloaded, so that the rule holds only if its module is still there.
  [[nodiscard]] bool unloadable() const noexcept { return (bits_ & kUnloadable) != 0; }
  // An ordinary frame of a permanent module.
  [[nodiscard]] bool plain() const noexcept { return (bits_ & (kUnloadable | kHasNoShape)) == 0; }
  [[nodiscard]] bool lacks_row() const noexcept { return (bits_ & ~kUnloadable) == kNoRow; }
  // For kFromSp and kFromFp.
  [[nodiscard]] FrameShape shape() const noexcept { return processor::PackedShape::unpack(bits_); }

 private:
  static constexpr std::uint32_t kKindMask = 3;
  static constexpr std::uint32_t kHasNoShape = 2;  // The bit that kRoot and kGeneral share.
  static constexpr std::uint32_t kUnloadable = 4;
  // kGeneral has no shape, so the first bit of one is free to say that there is no row.
  static constexpr std::uint32_t kNoRow = 8 | static_cast<std::uint32_t>(Kind::kGeneral);

  static std::uint32_t bits_of(const CfiRow& row) noexcept;

  std::uint32_t bits_;
};

}  // namespace fiberscope
