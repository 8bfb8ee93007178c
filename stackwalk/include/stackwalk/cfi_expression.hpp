// Applies a row of unwind information in full, expressions included (DWARF 5, section 2.5).
// This is the slow path: PLT stubs, signal frames, realigned stacks. Async-signal-safe.
#pragma once

#include <optional>

#include "stackwalk/cfi_row.hpp"
#include "stackwalk/registers.hpp"
#include "stackwalk/stack_memory.hpp"

namespace fiberscope {

// `initial`, if given, is pushed first. Nothing if the expression is malformed, runs too long or
// reads outside the stack.
std::optional<std::uintptr_t> evaluate(std::span<const std::uint8_t> expression,
                                       std::optional<std::uintptr_t> initial,
                                       const Registers& registers, StackMemory& memory) noexcept;

// The caller's registers, or nothing if its frame or return address cannot be found.
std::optional<Registers> apply_row(const CfiRow& row, const Registers& registers,
                                   StackMemory& memory) noexcept;

}  // namespace fiberscope
