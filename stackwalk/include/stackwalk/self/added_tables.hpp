// Unwind tables for code that its module's own .eh_frame_hdr does not cover, such as those made
// from .debug_frame. One thread at a time adds or withdraws; looking up is async-signal-safe.
#pragma once

#include "stackwalk/cfi_row.hpp"
#include "stackwalk/module.hpp"

namespace fiberscope {

// The bytes of `tables` must stay for the life of the process.
void add_tables(AddressRange code, const UnwindTables& tables);
// For when another module is loaded at these addresses.
void withdraw_tables(AddressRange code) noexcept;

// From the module's own tables, or else from added ones.
std::optional<CfiRow> find_row(const Module& module, std::uintptr_t address) noexcept;

}  // namespace fiberscope
