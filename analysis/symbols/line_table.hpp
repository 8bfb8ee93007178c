// One compilation unit's table of source lines, from DWARF 2 to 5.
//
// The table is made of sequences, each for one run of code. libdw sorts the rows of all sequences
// together, which mixes those of code that the linker dropped with the real ones at the same
// addresses. This keeps the sequences apart.
#pragma once

#include <optional>

#include "code_sections.hpp"
#include "stackwalk/byte_reader.hpp"

namespace fiberscope {

class LineTable {
 public:
  struct Row {
    std::uint64_t address = 0;
    std::uint32_t file = 1;  // As dwarf_filesrc() takes it.
    std::uint32_t line = 1;
  };

  // `bytes` begin at the unit's part of .debug_line. A damaged table gives what came before the
  // damage.
  LineTable(ByteReader bytes, const CodeSections& code);

  [[nodiscard]] std::optional<Row> find(std::uint64_t address) const;

 private:
  struct Sequence {
    AddressRange addresses;
    std::vector<Row> rows;
  };

  std::vector<Sequence> sequences_;  // By their first addresses.
};

}  // namespace fiberscope
