#include "line_table.hpp"

#include <dwarf.h>

#include <utility>

namespace fiberscope {
namespace {

// The state machine of section 6.2 of the DWARF standard, with only the registers that Row has.
class LineProgram {
 public:
  enum class Step { kNothing, kRow, kEndOfSequence };

  explicit LineProgram(ByteReader bytes) {
    constexpr std::uint32_t kHasLongOffsets = 0xffffffff;
    const auto length = bytes.fixed<std::uint32_t>();
    const bool is_long = length == kHasLongOffsets;
    opcodes_ = bytes.take(is_long ? bytes.fixed<std::uint64_t>() : length);
    const auto version = opcodes_.fixed<std::uint16_t>();
    if (version >= 5) opcodes_.take(2);  // The sizes of an address and of a segment selector.
    ByteReader header =
        opcodes_.take(is_long ? opcodes_.fixed<std::uint64_t>() : opcodes_.fixed<std::uint32_t>());
    instruction_bytes_ = header.byte();
    header.take(version >= 4 ? 2 : 1);  // Operations per instruction, and default_is_stmt.
    line_base_ = header.fixed<std::int8_t>();
    line_range_ = header.byte();
    first_special_ = header.byte();
    operand_counts_ = header.take(first_special_ - 1U).rest();
    if (!header.ok() || version < 2 || version > 5 || line_range_ == 0) opcodes_.fail();
  }

  [[nodiscard]] bool ended() const { return opcodes_.empty(); }

  Step run_one(LineTable::Row& row) {
    const unsigned opcode = opcodes_.byte();
    if (opcode >= first_special_) {
      row.address += advance_of(opcode);
      row.line += static_cast<std::uint32_t>(line_base_) + (opcode - first_special_) % line_range_;
      return Step::kRow;
    }
    switch (opcode) {
      case 0: return run_extended(opcodes_.take(opcodes_.uleb()), row);
      case DW_LNS_copy: return Step::kRow;
      case DW_LNS_advance_pc: row.address += opcodes_.uleb() * instruction_bytes_; break;
      case DW_LNS_advance_line: row.line += static_cast<std::uint32_t>(opcodes_.sleb()); break;
      case DW_LNS_set_file: row.file = static_cast<std::uint32_t>(opcodes_.uleb()); break;
      case DW_LNS_const_add_pc: row.address += advance_of(255); break;
      case DW_LNS_fixed_advance_pc: row.address += opcodes_.fixed<std::uint16_t>(); break;
      default:
        for (unsigned left = operand_counts_[opcode - 1]; left > 0; --left) opcodes_.uleb();
    }
    return Step::kNothing;
  }

 private:
  [[nodiscard]] std::uint64_t advance_of(unsigned special) const {
    return (special - first_special_) / line_range_ * instruction_bytes_;
  }

  static Step run_extended(ByteReader operation, LineTable::Row& row) {
    const std::uint8_t opcode = operation.byte();
    if (opcode == DW_LNE_set_address) {
      row.address = operation.size() == sizeof(std::uint32_t) ? operation.fixed<std::uint32_t>()
                                                              : operation.fixed<std::uint64_t>();
    }
    return opcode == DW_LNE_end_sequence ? Step::kEndOfSequence : Step::kNothing;
  }

  ByteReader opcodes_;
  std::span<const std::uint8_t> operand_counts_;
  std::uint64_t instruction_bytes_ = 0;
  std::int8_t line_base_ = 0;
  unsigned line_range_ = 0;
  unsigned first_special_ = 0;
};

}  // namespace

LineTable::LineTable(ByteReader bytes, const CodeSections& code) {
  std::vector<Row> rows;
  Row row;
  for (LineProgram program(bytes); !program.ended();) {
    const LineProgram::Step step = program.run_one(row);
    if (step == LineProgram::Step::kRow) {
      // Of several rows at one address, the last describes the instruction.
      if (!rows.empty() && rows.back().address == row.address) rows.pop_back();
      if (rows.empty() || rows.back().address < row.address) rows.push_back(row);
    } else if (step == LineProgram::Step::kEndOfSequence) {
      if (!rows.empty() && code.contain(rows.front().address)) {
        sequences_.push_back({{rows.front().address, row.address}, rows});
      }
      rows.clear();
      row = {};
    }
  }
  // Where the linker folded equal functions into one, or an empty one shares the next one's
  // address, the longest comes last.
  std::ranges::stable_sort(sequences_, {}, [](const Sequence& sequence) {
    return std::pair(sequence.addresses.low, sequence.addresses.high);
  });
}

std::optional<LineTable::Row> LineTable::find(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(
      sequences_, address, {}, [](const Sequence& sequence) { return sequence.addresses.low; });
  if (after == sequences_.begin() || address >= std::prev(after)->addresses.high) return {};
  return *std::prev(std::ranges::upper_bound(std::prev(after)->rows, address, {}, &Row::address));
}

}  // namespace fiberscope
