// Unwind tables for the code that an unwinder cannot find any for in the loaded module.
//
// -fno-asynchronous-unwind-tables leaves a function's entry in .debug_frame, which is not loaded
// and may be in a separate debug file. Linking without --eh-frame-hdr leaves .eh_frame with no
// index.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "elf/elf_file.hpp"

namespace fiberscope::inspect {

// An .eh_frame_hdr and its .eh_frame, made to lie at `address`. Empty if nothing is missing.
struct ExtraTables {
  std::vector<std::uint8_t> bytes;
  std::uint64_t address = 0;
};

// `path` is where the file is, for the search for its debug file.
ExtraTables extra_tables(const ElfFile& file, const std::string& path);

}  // namespace fiberscope::inspect
