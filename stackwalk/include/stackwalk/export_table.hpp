// The functions that a loaded module exports, from its dynamic symbol table in memory.
//
// It allocates, so it is not for handlers. Nothing that it reads is trusted.
#pragma once

#include <string>
#include <vector>

#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

// Where an entry of the dynamic section at `section` points, whether or not the loader relocated
// it.
std::uintptr_t dynamic_pointer(std::uintptr_t value, std::uintptr_t section, std::uintptr_t bias);

class ExportTable {
 public:
  // Empty if `dynamic_section` is zero or leads to no symbols. `memory` must outlive the table.
  ExportTable(std::uintptr_t dynamic_section, std::uintptr_t bias, const MemoryReader& memory);

  // Addresses are those of the module's file. The range is empty if no export covers `address`.
  [[nodiscard]] AddressRange function_at(std::uintptr_t address) const;
  // Of the function that starts there. Once the module has gone, this may be any text.
  [[nodiscard]] std::string name_at(std::uintptr_t start) const;

  [[nodiscard]] std::size_t memory_bytes() const { return exports_.capacity() * sizeof(Export); }

 private:
  struct Export {
    std::uintptr_t start;
    std::uint32_t size;
    std::uint32_t name;  // An offset from `strings_`.
  };

  void read_symbols(std::uintptr_t table, std::size_t count);
  [[nodiscard]] std::string read_name(std::uint32_t offset, std::size_t limit) const;

  const MemoryReader& memory_;
  std::vector<Export> exports_;  // In order of address.
  std::uintptr_t strings_ = 0;
};

}  // namespace fiberscope
