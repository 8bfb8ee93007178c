// The machine code of one ELF file, and where its functions begin and end. Addresses are the
// file's.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "elf/elf_file.hpp"
#include "inspect/extra_tables.hpp"
#include "instruction.hpp"
#include "stackwalk/eh_frame.hpp"

namespace fiberscope::inspect {

// A function, or a stretch of code between two that are known.
struct Region {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  bool is_function = false;  // A symbol or an unwind entry begins at `start`.
  bool has_unwind_info = false;
};

class ModuleCode {
 public:
  struct Symbol {
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    std::string_view name;
    bool is_exported = false;
  };

  // Null unless the file is for x86-64 or AArch64. Both arguments must outlive the result.
  static std::unique_ptr<ModuleCode> of(const ElfFile& file, const ExtraTables& extra);

  [[nodiscard]] const Decoder& decoder() const { return *decoder_; }
  [[nodiscard]] const CallingConvention& convention() const { return decoder_->convention(); }
  [[nodiscard]] const std::vector<CodeBytes>& sections() const { return sections_; }

  // From `address` to the end of its section. Empty if it is not code.
  [[nodiscard]] CodeBytes bytes_at(std::uint64_t address) const;
  [[nodiscard]] Instruction decode(std::uint64_t address) const;
  [[nodiscard]] std::vector<Instruction> decode(const Region& region) const;
  [[nodiscard]] Region region_of(std::uint64_t address) const;

  // Those in code, by address.
  [[nodiscard]] const std::vector<Symbol>& symbols() const;
  [[nodiscard]] const Symbol* symbol_at(std::uint64_t address) const;
  [[nodiscard]] const Symbol* export_named(std::string_view name) const;
  // Whether it defines or imports a symbol for which matches(name) is true.
  [[nodiscard]] bool mentions(bool (*matches)(std::string_view)) const;
  // The function whose address the loader writes at `slot`. Empty if there is none.
  [[nodiscard]] std::string_view import_at(std::uint64_t slot) const;
  [[nodiscard]] bool imports(std::string_view name) const;
  // Whether it calls that import through the PLT, as opposed to only taking its address.
  [[nodiscard]] bool has_stub_for(std::string_view name) const;

 private:
  explicit ModuleCode(const ElfFile& file) : file_(file) {}

  const ElfFile& file_;
  std::unique_ptr<Decoder> decoder_;
  std::vector<CodeBytes> sections_;
  std::vector<UnwindTables> tables_;
  mutable std::optional<std::vector<Symbol>> symbols_;
  mutable std::optional<std::map<std::uint64_t, std::string_view>> imports_;  // By slot.
};

}  // namespace fiberscope::inspect
