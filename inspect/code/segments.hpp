// The parts of an ELF file that the loader maps, as views of the file's bytes.
#pragma once

#include "elf/elf_file.hpp"
#include "instruction.hpp"
#include "stackwalk/eh_frame.hpp"

namespace fiberscope::inspect {

// Its sections of code. For a file with no section headers, its executable segments.
std::vector<CodeBytes> executable_parts(const ElfFile& file);
// The tables that an unwinder finds in the loaded module.
std::optional<UnwindTables> own_tables(const ElfFile& file);

}  // namespace fiberscope::inspect
