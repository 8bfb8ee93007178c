#include "stackwalk/eh_frame.hpp"

namespace fiberscope {
namespace {

// A DW_EH_PE encoding has a number's format in its low four bits, and above them what the number
// is relative to. The Linux Standard Base defines them, under "Exception Frames".
constexpr std::uint8_t kFormatMask = 0x0f;
constexpr std::uint8_t kBaseMask = 0x70;
enum Encoding : std::uint8_t {
  kAbsptr = 0x00,
  kUleb128 = 0x01,
  kUdata2 = 0x02,
  kUdata4 = 0x03,
  kUdata8 = 0x04,
  kSleb128 = 0x09,
  kSdata2 = 0x0a,
  kSdata4 = 0x0b,
  kSdata8 = 0x0c,
  kPcRelative = 0x10,
  kHeaderRelative = 0x30,
};
// The one encoding in which linkers write the search table.
constexpr std::uint8_t kTableEncoding = kHeaderRelative | kSdata4;

struct Header {
  std::uintptr_t eh_frame;
  std::uint64_t count;
  ByteReader table;
};

std::optional<Header> read_header(ByteReader reader) noexcept {
  const std::uint8_t version = reader.byte();
  const std::uint8_t pointer_encoding = reader.byte();
  const std::uint8_t count_encoding = reader.byte();
  const std::uint8_t table_encoding = reader.byte();
  const std::uintptr_t eh_frame = read_pointer(reader, pointer_encoding);
  const std::uint64_t count = read_pointer(reader, count_encoding);
  if (!reader.ok() || version != 1 || table_encoding != kTableEncoding) return std::nullopt;
  return Header{eh_frame, count, reader};
}

// The entry with the highest start that is not above `address`.
std::optional<std::uintptr_t> search_table(const UnwindTables& tables,
                                           std::uintptr_t address) noexcept {
  constexpr std::size_t kEntrySize = 8;  // A function's start and its FDE's address.
  const auto header = read_header(tables.image.from(tables.header));
  if (!header || header->count > header->table.size() / kEntrySize) return std::nullopt;
  std::optional<std::uintptr_t> found;
  for (std::uint64_t low = 0, high = header->count; low < high;) {
    const std::uint64_t middle = low + (high - low) / 2;
    ByteReader entry = header->table.from(header->table.address() + middle * kEntrySize);
    if (tables.header + entry.widened<std::int32_t>() <= address) {
      found = tables.header + entry.widened<std::int32_t>();
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return found;
}

ByteReader entry_at(const ByteReader& image, std::uintptr_t address) noexcept {
  ByteReader reader = image.from(address);
  std::uint64_t length = reader.fixed<std::uint32_t>();
  constexpr std::uint64_t kLongLengthFollows = 0xffffffff;
  if (length == kLongLengthFollows) length = reader.fixed<std::uint64_t>();
  return reader.take(length);
}

// Each letter of a CIE's augmentation string announces a field of `data`. Those for exceptions, the
// personality routine (P) and the encoding of its data (L), are skipped.
bool read_augmentation(ByteReader letters, ByteReader data, Fde& fde) noexcept {
  for (std::uint8_t letter = letters.byte(); letter != 0; letter = letters.byte()) {
    switch (letter) {
      case 'R': fde.pointer_encoding = data.byte(); break;
      case 'P': read_pointer(data, data.byte() & kFormatMask); break;
      case 'L': data.byte(); break;
      case 'S': fde.signal_frame = true; break;
      case 'B':         // Return addresses are signed with AArch64's second key.
      case 'G': break;  // The frame has memory tags.
      default: return false;
    }
  }
  return data.ok();
}

// Reads a common information entry (CIE), which holds what many FDEs share.
bool read_cie(ByteReader cie, Fde& fde, bool& augmented) noexcept {
  if (cie.fixed<std::uint32_t>() != 0) return false;  // An FDE has the distance to its CIE here.
  const std::uint8_t version = cie.byte();
  if (version != 1 && version != 3) return false;
  ByteReader letters = cie;
  while (cie.byte() != 0) {
  }
  fde.code_alignment = cie.uleb();
  fde.data_alignment = cie.sleb();
  fde.return_register = version == 1 ? cie.byte() : cie.uleb();
  const std::uint8_t first = letters.byte();
  augmented = first == 'z';
  if (augmented ? !read_augmentation(letters, cie.take(cie.uleb()), fde) : first != 0) return false;
  fde.initial_instructions = cie;
  return cie.ok();
}

}  // namespace

std::uintptr_t read_pointer(ByteReader& reader, std::uint8_t encoding) noexcept {
  const std::uintptr_t here = reader.address();
  std::uint64_t value = 0;
  switch (encoding & kFormatMask) {
    case kAbsptr:
    case kUdata8:
    case kSdata8: value = reader.fixed<std::uint64_t>(); break;
    case kUleb128: value = reader.uleb(); break;
    case kUdata2: value = reader.fixed<std::uint16_t>(); break;
    case kUdata4: value = reader.fixed<std::uint32_t>(); break;
    case kSleb128: value = reader.sleb(); break;
    case kSdata2: value = reader.widened<std::int16_t>(); break;
    case kSdata4: value = reader.widened<std::int32_t>(); break;
    default: reader.fail();
  }
  if ((encoding & kBaseMask) == kPcRelative) return here + value;
  if ((encoding & kBaseMask) != 0) reader.fail();
  return value;
}

std::optional<std::uintptr_t> eh_frame_address(ByteReader header) noexcept {
  const auto parsed = read_header(header);
  return parsed ? std::optional(parsed->eh_frame) : std::nullopt;
}

std::optional<Fde> find_fde(const UnwindTables& tables, std::uintptr_t address) noexcept {
  const auto fde = find_preceding_fde(tables, address);
  return fde && address - fde->start < fde->length ? fde : std::nullopt;
}

std::optional<Fde> find_preceding_fde(const UnwindTables& tables, std::uintptr_t address) noexcept {
  const auto location = search_table(tables, address);
  return location ? read_fde(tables.image, *location) : std::nullopt;
}

std::optional<Fde> read_fde(const ByteReader& eh_frame, std::uintptr_t location) noexcept {
  ByteReader entry = entry_at(eh_frame, location);
  const std::uintptr_t cie_base = entry.address();
  const auto cie_distance = entry.fixed<std::uint32_t>();
  Fde fde;
  bool augmented = false;
  if (cie_distance == 0 || !read_cie(entry_at(eh_frame, cie_base - cie_distance), fde, augmented)) {
    return std::nullopt;
  }
  fde.start = read_pointer(entry, fde.pointer_encoding);
  fde.length = read_pointer(entry, fde.pointer_encoding & kFormatMask);
  if (augmented) entry.take(entry.uleb());
  if (!entry.ok()) return std::nullopt;
  fde.instructions = entry;
  return fde;
}

}  // namespace fiberscope
