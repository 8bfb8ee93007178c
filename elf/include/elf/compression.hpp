// The parts of an ELF file that may be compressed.
#pragma once

#include "elf/elf_file.hpp"

namespace fiberscope {

// Makes the debug sections read as plain ones for as long as this lives, whether they are packed
// with zlib or with zstd. libdw skips in silence a section that its libelf cannot unpack.
class UnpackedSections {
 public:
  explicit UnpackedSections(const ElfFile& file);

  // The name of the first section that could not be unpacked, or nothing.
  [[nodiscard]] const std::string& failed() const { return failed_; }

 private:
  bool unpack_zstd(Elf_Scn* section, GElf_Shdr header, Elf* elf);

  std::vector<std::vector<char>> contents_;
  std::string failed_;
};

// The small ELF file of function symbols that Fedora and Android keep in a stripped module's
// .gnu_debugdata. Null if there is none, or it is damaged.
std::unique_ptr<ElfFile> mini_debug_info(const ElfFile& file);

}  // namespace fiberscope
