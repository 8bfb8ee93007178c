// One module's files, with the tables in which its addresses are looked up.
#pragma once

#include "debug_info.hpp"
#include "function_table.hpp"
#include "module_files.hpp"
#include "unwind_entries.hpp"

namespace fiberscope {

struct OpenModule {
  explicit OpenModule(ModuleFiles found);

  ModuleFiles files;
  std::unique_ptr<ElfFile> mini;
  FunctionTable functions;
  UnwindEntries entries;
  std::optional<DebugInfo> debug;  // Unless there is no file at all.
};

// `pid` is as for find_module_files().
std::shared_ptr<OpenModule> open_module(const ModuleInfo& module, std::uint32_t pid,
                                        const SymbolOptions& options);

}  // namespace fiberscope
