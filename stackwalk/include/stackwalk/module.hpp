// One ELF object of the program that is being unwound, which is called the target.
//
// Every address here is the target's. The bytes of the tables and of the code may lie anywhere in
// our own memory. A module does not change once it is in a CodeMap, and its member functions are
// async-signal-safe if the reader is.
#pragma once

#include <link.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stackwalk/added_tables.hpp"
#include "stackwalk/cfi_row.hpp"
#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

struct Module {
  std::uint32_t id = 0;  // From 1. A library that is loaded again gets a new one.
  std::string path;
  std::string build_id;          // Raw bytes; empty if the linker wrote none.
  std::int64_t modified_ns = 0;  // Of the file that was mapped, if it has no build id.
  std::uintptr_t bias = 0;       // Address in the target minus address in the file.
  AddressRange code;
  std::uint64_t code_offset = 0;             // Of its first byte, in the file.
  std::span<const std::uint8_t> code_bytes;  // All of `code`, or none if the target must be asked.
  UnwindTables tables;
  const AddedTables* added_tables = nullptr;  // Optional. They take precedence over `tables`.
  std::shared_ptr<const void> storage;        // Optional. Owns the bytes of the code and tables.

  // Whether dlclose could unmap it during a walk. Its tables are then a copy, and `fingerprint`
  // holds bytes of it that tell it from a later module at the same address.
  bool unloadable = false;
  std::uintptr_t dynamic_section = 0;  // Modules can share a bias, but not this address.
  std::uintptr_t fingerprint_address = 0;
  std::vector<std::uint8_t> fingerprint;

  // For an unloadable module: whether the target still has its fingerprint.
  [[nodiscard]] bool still_loaded(const MemoryReader& memory) const noexcept;
  // Nothing if no table describes the address.
  [[nodiscard]] std::optional<CfiRow> row_at(std::uintptr_t address) const noexcept;

  // Asks the target only if `code_bytes` lacks them. A core file usually holds no code.
  template <typename T>
  [[nodiscard]] std::optional<T> read_code(std::uintptr_t address,
                                           const MemoryReader& memory) const noexcept {
    const std::uintptr_t offset = address - code.low;
    if (code_bytes.size() < sizeof(T) || offset > code_bytes.size() - sizeof(T))
      return memory.read<T>(address);
    T value;
    std::memcpy(&value, code_bytes.data() + offset, sizeof value);
    return value;
  }
};

// There are three ways to make one. None sets `id` or `path`.

// From the bytes of an ELF file, which must outlive the module: see Module::storage. `start` is the
// address of the file's lowest mapping in the target, minus that mapping's offset in the file.
// The file is not trusted. Null unless it is a program or a library for this processor.
std::shared_ptr<Module> describe_file(std::span<const std::uint8_t> file, std::uintptr_t start);

// From an object that is mapped in this process for longer than the module lives. Copies nothing.
std::shared_ptr<Module> describe_permanent(std::uintptr_t bias,
                                           std::span<const ElfW(Phdr)> headers);

// From the target's memory, where it may vanish at any moment. Null if it already has.
std::shared_ptr<Module> describe_unloadable(std::uintptr_t bias,
                                            std::span<const ElfW(Phdr)> headers,
                                            const MemoryReader& memory);

}  // namespace fiberscope
