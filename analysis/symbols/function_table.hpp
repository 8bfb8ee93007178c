// A module's symbol tables, by address.
#pragma once

#include <optional>

#include "elf/elf_file.hpp"
#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

class FunctionTable {
 public:
  // The name of all stubs that lead to other modules. Even a stripped file gives it.
  static constexpr std::string_view kStubs = "[plt]";

  // Null files are skipped. The rest must outlive the table.
  explicit FunctionTable(std::initializer_list<const ElfFile*> files);

  // Still mangled. Empty unless a symbol covers the address: the nearest one before it would be a
  // wrong name in a stripped library. `unwound` is the range of the address's unwind entry.
  [[nodiscard]] std::string_view find(std::uint64_t address,
                                      std::optional<AddressRange> unwound) const;

 private:
  // In order of preference, among the symbols of one address.
  enum class Kind : std::uint8_t { kSized, kUnsized, kLabel };

  struct Entry {
    std::uint64_t start;
    std::uint64_t end;  // Without a size, the end of its section.
    std::string_view name;
    Kind kind;
    bool exported;
    // From the table of exports alone, which lacks most of the functions that follow it.
    bool lacks_neighbours = false;
    const Entry* enclosing = nullptr;  // A function that has this one inside it.
  };

  void add_symbols(Elf* elf, Elf_Scn* section, const GElf_Shdr& header);
  void drop_aliases_and_inner_labels();
  static bool covers(const Entry& entry, std::uint64_t address,
                     std::optional<AddressRange> unwound);

  std::vector<Entry> entries_;
};

}  // namespace fiberscope
