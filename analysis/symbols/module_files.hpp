// Finds the files that hold one module's names, wherever they are now.
#pragma once

#include "analysis/symbolize.hpp"
#include "elf/elf_file.hpp"

namespace fiberscope {

// Any of the files may be null. Each one is of the build that ran.
struct ModuleFiles {
  std::unique_ptr<ElfFile> binary;
  std::unique_ptr<ElfFile> debug;
  // What dwz moved out of the debug information, to share it among the modules of a package.
  std::unique_ptr<ElfFile> supplement;
  std::string problem;  // Why there is no binary.
  std::string refused;  // The path of a debug file with the right name, from another build.

  // The one in which to look for lines.
  [[nodiscard]] const ElfFile* with_lines() const {
    return debug && (!binary || !binary->has_debug_info()) ? debug.get() : binary.get();
  }
};

// `pid` is that of the recorded process, which may still be running.
ModuleFiles find_module_files(const ModuleInfo& module, std::uint32_t pid,
                              const SymbolOptions& options);

}  // namespace fiberscope
