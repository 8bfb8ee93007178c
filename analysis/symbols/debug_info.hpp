// Source lines and inlined calls, from DWARF.
//
// libdw's own scope search reads a whole compilation unit for each address, which takes minutes on
// template-heavy code. This reads each unit once, when an address first falls in it.
#pragma once

#include <elfutils/libdw.h>

#include <map>
#include <set>
#include <unordered_map>

#include "code_sections.hpp"
#include "elf/compression.hpp"
#include "line_table.hpp"

namespace fiberscope {

class DebugInfo {
 public:
  struct Frame {
    std::string function;
    std::string file;
    std::uint32_t line = 0;
    std::uint32_t first_line = 0;
  };

  // `supplement` is the file that .gnu_debugaltlink names, or null. Both must outlive this.
  DebugInfo(const ElfFile& file, const ElfFile* supplement);
  DebugInfo(const DebugInfo&) = delete;
  DebugInfo& operator=(const DebugInfo&) = delete;
  ~DebugInfo();

  // Innermost first. Empty if nothing is known of the address.
  std::vector<Frame> frames_at(std::uint64_t address);
  // Why some of the information cannot be read, or nothing.
  [[nodiscard]] std::string problem() const;

 private:
  struct Span {
    std::uint64_t low;
    std::uint64_t high;
    Dwarf_Die die;
  };
  struct Unit {
    std::vector<Span> functions;
    // The enclosing namespace, class or function of each one that has any.
    std::unordered_map<const void*, Dwarf_Die> scopes;
    // By scope: the lines and columns of its unnamed types, whose order gives lambdas their
    // numbers.
    std::unordered_map<const void*, std::set<std::pair<Dwarf_Word, Dwarf_Word>>> closures;
  };

  void add_spans(Dwarf_Die& die, std::vector<Span>& spans) const;
  static const Span* find_span(const std::vector<Span>& spans, std::uint64_t address);
  Unit& unit_of(Dwarf_Die& die);
  void index(Dwarf_Die& parent, const Dwarf_Die* scope, Unit& unit, int depth);
  std::string name_of(Dwarf_Die die, int depth = 0);
  std::uint32_t first_line_of(Dwarf_Die function);
  std::optional<LineTable::Row> line_at(Dwarf_Die& unit, std::uint64_t address);

  CodeSections code_;
  UnpackedSections unpacked_;
  std::optional<UnpackedSections> supplement_unpacked_;
  Dwarf* dwarf_;
  Dwarf* supplement_ = nullptr;
  ByteReader line_section_;
  std::map<const void*, LineTable> line_tables_;  // By unit.
  std::vector<Span> unit_spans_;
  std::map<const void*, Unit> units_;
};

}  // namespace fiberscope
