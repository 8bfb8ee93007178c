// Finds the routines that switch stacks in a module, with or without symbols, by what their
// instructions do.
#pragma once

#include <filesystem>
#include <span>

#include "inspect/extra_tables.hpp"
#include "recording/switch_plan.hpp"

namespace fiberscope::inspect {

// In the order of their addresses. Each function in `named` that the module has gets a site, if
// only one that says why it is left alone. A C++ function can be named without its parameters.
std::vector<SwitchSite> find_switches(const ElfFile& file, const ExtraTables& tables,
                                      std::span<const std::string> named = {});

// The C library's own routines, which find_switches() leaves out because they are wrapped by name.
std::vector<SwitchSite> find_c_library_switches(const ElfFile& file, const ExtraTables& tables);

// As find_switches() with nothing named, kept in `folder` by build id. A folder that cannot be used
// only makes it slower.
std::vector<SwitchSite> find_switches_cached(const ElfFile& file, const ExtraTables& tables,
                                             const std::filesystem::path& folder);

}  // namespace fiberscope::inspect
