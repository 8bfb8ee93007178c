// Finds the frame description entry (FDE) for an address. Async-signal-safe.
#pragma once

#include <optional>

#include "stackwalk/byte_reader.hpp"

namespace fiberscope {

struct UnwindTables {
  ByteReader image;           // Covers both .eh_frame_hdr and .eh_frame.
  std::uintptr_t header = 0;  // The address of .eh_frame_hdr.
};

// An FDE joined with its common information entry.
struct Fde {
  std::uintptr_t start = 0;
  std::uint64_t length = 0;
  std::uint64_t code_alignment = 0;
  std::uint64_t data_alignment = 0;
  std::uint64_t return_register = 0;
  std::uint8_t pointer_encoding = 0;
  bool signal_frame = false;
  ByteReader initial_instructions;
  ByteReader instructions;
};

std::optional<Fde> find_fde(const UnwindTables& tables, std::uintptr_t address) noexcept;

// The last one that starts at or before `address`, whether or not it reaches that far.
std::optional<Fde> find_preceding_fde(const UnwindTables& tables, std::uintptr_t address) noexcept;
// The entry at `location` of an .eh_frame. Nothing if that is not an FDE.
std::optional<Fde> read_fde(const ByteReader& eh_frame, std::uintptr_t location) noexcept;

// The address of .eh_frame, given the first bytes of .eh_frame_hdr.
std::optional<std::uintptr_t> eh_frame_address(ByteReader header) noexcept;

// A pointer in one of the DW_EH_PE encodings. Fails the reader on one that Linux does not use.
std::uintptr_t read_pointer(ByteReader& reader, std::uint8_t encoding) noexcept;

}  // namespace fiberscope
