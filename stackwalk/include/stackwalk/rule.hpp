// What nearly every row of unwind information comes down to, in few enough bits that a rule and its
// address share one atomic word of the cache.
#pragma once

#include <cstdint>

#include "stackwalk/cfi_row.hpp"

namespace fiberscope {

class Rule {
 public:
  static constexpr unsigned kBits = processor::kRuleBits;

  enum class Kind : std::uint8_t {
    kFromSp,   // CFA = sp + offset.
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
  // For kFromSp and kFromFp.
  [[nodiscard]] FrameShape shape() const noexcept { return processor::PackedShape::unpack(bits_); }

 private:
  static constexpr std::uint32_t kUnloadable = 4;
  static constexpr std::uint32_t kNoRow = 8 | static_cast<std::uint32_t>(Kind::kGeneral);

  static std::uint32_t bits_of(const CfiRow& row) noexcept;

  std::uint32_t bits_;
};

}  // namespace fiberscope
