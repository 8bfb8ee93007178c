// Copies of programs and libraries by build id, which outlast a deploy that replaces the files.
// Any number of processes may use the cache at once. A copy that cannot be made is left out.
#pragma once

#include <filesystem>

#include "elf/elf_file.hpp"

namespace fiberscope {

// $XDG_CACHE_HOME/fiberscope, or ~/.cache/fiberscope. Empty if the user has no home.
std::filesystem::path cache_folder();

// Makes it, and its parent, if they are missing. False unless only this user can write to it.
bool make_private_folder(const std::filesystem::path& folder);
// In bytes, from FIBERSCOPE_CACHE_MIB. Throws UserError, so call it once before keep_in_cache().
std::uint64_t cache_limit();

// The path of the copy, or nothing. The build id is in raw bytes.
std::string cached_binary(const std::string& build_id);
std::string cached_debug_file(const std::string& build_id);

// Copies the module, and its separate debug file if it has one, unless they are there. To make
// room, it removes the copies that were used longest ago. `path` is where the module was installed.
void keep_in_cache(const ElfFile& binary, const std::string& path, const std::string& root = {});

}  // namespace fiberscope
