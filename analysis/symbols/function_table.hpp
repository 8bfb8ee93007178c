// A module's symbol tables, by address.
#pragma once

#include "elf/elf_file.hpp"

namespace fiberscope {

class FunctionTable {
 public:
  // The name of all stubs that lead to other modules. Even a stripped file gives it.
  static constexpr std::string_view kStubs = "[plt]";

  // Null files are skipped. The rest must outlive the table.
  explicit FunctionTable(std::initializer_list<const ElfFile*> files);

  // Still mangled. Empty unless a symbol covers the address: the nearest one before it would be a
  // wrong name in a stripped library.
  [[nodiscard]] std::string_view find(std::uint64_t address) const;

 private:
  struct Entry {
    std::uint64_t start;
    std::uint64_t end;
    std::string_view name;
    bool sized;
    bool exported;
  };

  void add_symbols(Elf* elf, Elf_Scn* section, const GElf_Shdr& header);

  std::vector<Entry> entries_;
};

}  // namespace fiberscope
