// The AddedTables that all modules of this process share. One thread at a time adds or withdraws.
#pragma once

#include "stackwalk/added_tables.hpp"

namespace fiberscope {

const AddedTables& own_added_tables() noexcept;

// The bytes of `tables` must stay for the life of the process.
void add_tables(AddressRange code, const UnwindTables& tables);
// For when another module is loaded at these addresses.
void withdraw_tables(AddressRange code) noexcept;

}  // namespace fiberscope
