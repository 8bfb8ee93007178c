// One loaded ELF object. Immutable once made.
#pragma once

#include <link.h>

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "stackwalk/eh_frame.hpp"
#include "stackwalk/stack_memory.hpp"

namespace fiberscope {

struct Module {
  std::uint32_t id = 0;  // From 1. A library that is loaded again gets a new one.
  std::string path;
  std::string build_id;     // Raw bytes; empty if the linker wrote none.
  std::uintptr_t bias = 0;  // Address in the process minus address in the file.
  AddressRange code;
  bool code_stays_readable = false;  // All of `code`, and for good.
  UnwindTables tables;

  // A module that dlclose could unmap under a walk is never read in place: `tables` points into
  // `table_copy`, and `fingerprint` tells it from a later module at the same address.
  bool unloadable = false;
  std::uintptr_t dynamic_section = 0;  // Modules can share a bias, but not this address.
  std::vector<std::uint8_t> table_copy;
  std::uintptr_t fingerprint_address = 0;
  std::vector<std::uint8_t> fingerprint;

  // One system call. Async-signal-safe.
  [[nodiscard]] bool still_loaded() const noexcept;
};

// For an object that stays mapped for the life of the process.
std::shared_ptr<Module> describe_permanent(std::uintptr_t bias,
                                           std::span<const ElfW(Phdr)> headers);
// For one that may vanish at any moment. Null if it already has.
std::shared_ptr<Module> describe_unloadable(std::uintptr_t bias,
                                            std::span<const ElfW(Phdr)> headers);

}  // namespace fiberscope
