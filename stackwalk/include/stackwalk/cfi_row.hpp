// Runs an FDE's instructions up to an address (DWARF 5, section 6.4). Async-signal-safe.
#pragma once

#include <array>
#include <optional>

#include "stackwalk/eh_frame.hpp"
#include "stackwalk/processor.hpp"

namespace fiberscope {

// How to recover one of the caller's registers.
struct RegisterRule {
  enum class Kind : std::uint8_t {
    kSame,
    kUndefined,
    kAtOffset,  // Saved at the canonical frame address (CFA) plus `value`.
    kIsOffset,
    kInRegister,
    kAtExpression,
    kIsExpression,
  };
  Kind kind = Kind::kSame;
  std::uint64_t value = 0;
  std::span<const std::uint8_t> expression;
};

// How to recover all of the caller's registers, at one instruction.
struct CfiRow {
  std::uint64_t cfa_register = 0;
  std::uint64_t cfa_offset = 0;
  std::span<const std::uint8_t> cfa_expression;  // Replaces the two above when not empty.
  std::array<RegisterRule, processor::kRegisterCount> registers;
  std::uint64_t return_register = processor::kReturn;  // An index into `registers`.
  bool signal_frame = false;
};

// Nothing if no FDE covers the address or its instructions are malformed.
std::optional<CfiRow> find_row(const UnwindTables& tables, std::uintptr_t address) noexcept;

}  // namespace fiberscope
