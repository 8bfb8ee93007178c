// What nearly every row of unwind information comes down to, in 30 bits, so that a rule and its
// address share one atomic word of the cache.
#pragma once

#include <cstdint>

#include "stackwalk/cfi_row.hpp"

namespace fiberscope {

class Rule {
 public:
  static constexpr unsigned kBits = 30;

  enum class Kind : std::uint8_t {
    kFromSp,   // CFA = sp + offset, and the return address lies just below it.
    kFromFp,   // The same from the frame pointer.
    kRoot,     // The outermost frame of a thread.
    kGeneral,  // Needs the full row, if it has one.
  };

  explicit constexpr Rule(std::uint32_t bits) noexcept : bits_(bits) {}
  static Rule reduce(const std::optional<CfiRow>& row, bool unloadable) noexcept;

  [[nodiscard]] std::uint32_t bits() const noexcept { return bits_; }
  [[nodiscard]] Kind kind() const noexcept { return static_cast<Kind>(bits_ & 3U); }
  // Whether the code can be unloaded, so that the rule holds only if its module is still there.
  [[nodiscard]] bool unloadable() const noexcept { return (bits_ & kUnloadable) != 0; }
  // An ordinary frame of a permanent module.
  [[nodiscard]] bool plain() const noexcept { return (bits_ & (kUnloadable | 2U)) == 0; }
  [[nodiscard]] bool lacks_row() const noexcept { return (bits_ & ~kUnloadable) == kNoRow; }
  [[nodiscard]] std::uintptr_t cfa_offset() const noexcept { return bits_ & kOffsetMask; }
  // How far below the CFA the caller's register is saved; zero if the function leaves it alone.
  [[nodiscard]] std::uintptr_t fp_distance() const noexcept { return distance(kFpShift); }
  [[nodiscard]] std::uintptr_t aux_distance() const noexcept { return distance(kAuxShift); }

 private:
  static constexpr std::uint32_t kUnloadable = 4;
  static constexpr std::uint32_t kNoRow = 8 | static_cast<std::uint32_t>(Kind::kGeneral);
  static constexpr std::uint32_t kOffsetMask = 0x3fff8;
  static constexpr std::uint32_t kSlotMask = 0x3f;
  static constexpr unsigned kFpShift = 18;
  static constexpr unsigned kAuxShift = 24;

  [[nodiscard]] std::uintptr_t distance(unsigned shift) const noexcept {
    return ((bits_ >> shift) & kSlotMask) * sizeof(std::uintptr_t);
  }
  static std::optional<std::uint32_t> slot_of(const RegisterRule& rule) noexcept;
  static std::uint32_t bits_of(const CfiRow& row) noexcept;

  std::uint32_t bits_;
};

}  // namespace fiberscope
