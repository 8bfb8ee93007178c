#include "stackwalk/rule.hpp"

namespace fiberscope {
namespace {

// How far below the CFA a register is saved: zero if it is unchanged, and nothing for other rules.
std::optional<std::uintptr_t> distance_of(const RegisterRule& rule) noexcept {
  if (rule.kind == RegisterRule::Kind::kSame) return 0;
  const bool is_below_cfa =
      rule.kind == RegisterRule::Kind::kAtOffset && static_cast<std::int64_t>(rule.value) < 0;
  return is_below_cfa ? std::optional(-rule.value) : std::nullopt;
}

}  // namespace

std::uint32_t Rule::bits_of(const CfiRow& row) noexcept {
  using namespace processor;
  constexpr auto kGeneral = static_cast<std::uint32_t>(Kind::kGeneral);
  if (row.registers[row.return_register].kind == RegisterRule::Kind::kUndefined) {
    return static_cast<std::uint32_t>(Kind::kRoot);
  }
  const auto back = distance_of(row.registers[kReturn]);
  const auto fp = distance_of(row.registers[kFp]);
  const auto aux = distance_of(row.registers[kAux]);
  const bool plain = !row.signal_frame && row.cfa_expression.empty() &&
                     (row.cfa_register == kSp || row.cfa_register == kFp) &&
                     row.return_register == kReturn && distance_of(row.registers[kSp]) == 0U;
  if (!plain || !back || !fp || !aux) return kGeneral;
  // Packing drops what does not fit, so the shape must survive the round trip.
  const FrameShape shape{row.cfa_offset, *back, *fp, *aux};
  const std::uint32_t packed = PackedShape::pack(shape);
  if (PackedShape::unpack(packed) != shape || (*back == 0 && *fp != 0)) return kGeneral;
  return static_cast<std::uint32_t>(row.cfa_register == kSp ? Kind::kFromSp : Kind::kFromFp) |
         packed;
}

Rule Rule::reduce(const std::optional<CfiRow>& row, bool unloadable) noexcept {
  const std::uint32_t bits = row ? bits_of(*row) : kNoRow;
  return Rule(bits | (unloadable ? kUnloadable : 0));
}

}  // namespace fiberscope
