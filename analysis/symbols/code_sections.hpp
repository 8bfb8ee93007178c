// Where a file has code. A linker that drops a function leaves its debug information behind, with
// an address outside these sections, from which it may reach into them.
#pragma once

#include <algorithm>

#include "elf/elf_file.hpp"
#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

class CodeSections {
 public:
  explicit CodeSections(const ElfFile& file) {
    file.for_each_section([&](Elf_Scn*, const GElf_Shdr& header, std::string_view) {
      if ((header.sh_flags & SHF_EXECINSTR) == 0) return;
      ranges_.push_back({header.sh_addr, header.sh_addr + header.sh_size});
    });
  }

  [[nodiscard]] bool contain(std::uint64_t address) const {
    return std::ranges::any_of(ranges_,
                               [&](AddressRange range) { return range.contains(address); });
  }

 private:
  std::vector<AddressRange> ranges_;
};

}  // namespace fiberscope
