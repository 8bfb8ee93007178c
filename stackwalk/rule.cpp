#include "stackwalk/rule.hpp"

namespace fiberscope {

std::optional<std::uint32_t> Rule::slot_of(const RegisterRule& rule) noexcept {
  if (rule.kind == RegisterRule::Kind::kSame) return 0;
  const std::uint64_t distance = -rule.value;
  const std::uint64_t slot = distance / sizeof(std::uintptr_t);
  if (rule.kind != RegisterRule::Kind::kAtOffset || distance % sizeof(std::uintptr_t) != 0 ||
      slot == 0 || slot > kSlotMask) {
    return std::nullopt;
  }
  return static_cast<std::uint32_t>(slot);
}

std::uint32_t Rule::bits_of(const CfiRow& row) noexcept {
  using namespace processor;
  if (row.registers[kPc].kind == RegisterRule::Kind::kUndefined) {
    return static_cast<std::uint32_t>(Kind::kRoot);
  }
  const auto fp = slot_of(row.registers[kFp]);
  const auto aux = slot_of(row.registers[kAux]);
  const bool plain = !row.signal_frame && row.cfa_expression.empty() &&
                     (row.cfa_register == kSp || row.cfa_register == kFp) &&
                     (row.cfa_offset & ~std::uint64_t{kOffsetMask}) == 0 &&
                     slot_of(row.registers[kPc]) == 1U && slot_of(row.registers[kSp]) == 0U;
  if (!plain || !fp || !aux) return static_cast<std::uint32_t>(Kind::kGeneral);
  return static_cast<std::uint32_t>(row.cfa_register == kSp ? Kind::kFromSp : Kind::kFromFp) |
         static_cast<std::uint32_t>(row.cfa_offset) | *fp << kFpShift | *aux << kAuxShift;
}

Rule Rule::reduce(const std::optional<CfiRow>& row, bool unloadable) noexcept {
  const std::uint32_t bits = row ? bits_of(*row) : kNoRow;
  return Rule(bits | (unloadable ? kUnloadable : 0));
}

}  // namespace fiberscope
