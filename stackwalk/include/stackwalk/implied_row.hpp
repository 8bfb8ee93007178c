// Rows for code that the kernel and the linkers leave without unwind information, but whose
// instructions are always the same. Defined only where processor::kImpliesRows. Async-signal-safe.
#pragma once

#include "stackwalk/cfi_row.hpp"
#include "stackwalk/module.hpp"
#include "stackwalk/registers.hpp"

namespace fiberscope {

// `module` may be null. `room` is the number of bytes of stack above the stack pointer.
std::optional<CfiRow> implied_row(const Registers& registers, const Module* module,
                                  std::uintptr_t room, const MemoryReader& memory) noexcept;

}  // namespace fiberscope
