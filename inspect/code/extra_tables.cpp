#include "inspect/extra_tables.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "segments.hpp"

namespace fiberscope::inspect {
namespace {

// Unpacked, if it is compressed. Empty if there is no such section.
ByteReader section_named(const ElfFile& file, std::string_view wanted) {
  ByteReader found;
  file.for_each_section([&](Elf_Scn* section, const GElf_Shdr& header, std::string_view name) {
    if (name != wanted || header.sh_type == SHT_NOBITS) return;
    if ((header.sh_flags & SHF_COMPRESSED) != 0 && elf_compress(section, 0, 0) < 0) return;
    if (const Elf_Data* data = elf_getdata(section, nullptr)) {
      found = {{static_cast<const std::uint8_t*>(data->d_buf), data->d_size}, header.sh_addr};
    }
  });
  return found;
}

// Calls visit(address, contents) for each entry of an .eh_frame or a .debug_frame.
template <typename Visit>
void for_each_frame_entry(ByteReader section, Visit visit) {
  while (!section.empty()) {
    const std::uint64_t address = section.address();
    visit(address, section.take(section.fixed<std::uint32_t>()));
  }
}

std::optional<Fde> read_debug_fde(const ByteReader& section, ByteReader entry) {
  constexpr std::uint32_t kCieMark = 0xffffffff;
  ByteReader cie = section.from(section.address() + entry.fixed<std::uint32_t>());
  cie = cie.take(cie.fixed<std::uint32_t>());
  if (cie.fixed<std::uint32_t>() != kCieMark) return std::nullopt;
  const std::uint8_t version = cie.byte();
  if (cie.byte() != 0) return std::nullopt;  // An augmentation.
  if (version >= 4) cie.take(2);             // The sizes of an address and of a segment selector.
  Fde fde;
  fde.code_alignment = cie.uleb();
  fde.data_alignment = cie.sleb();
  fde.return_register = version == 1 ? cie.byte() : cie.uleb();
  fde.initial_instructions = cie;
  fde.start = entry.fixed<std::uint64_t>();
  fde.length = entry.fixed<std::uint64_t>();
  fde.instructions = entry;
  return cie.ok() && entry.ok() ? std::optional(fde) : std::nullopt;
}

class TableWriter {
 public:
  explicit TableWriter(std::uint64_t address) : tables_{.address = address} {}

  ExtraTables write(const std::map<std::uint64_t, Fde>& entries) && {
    constexpr std::size_t kHeaderSize = 12;
    constexpr std::size_t kRowSize = 8;
    tables_.bytes = {1, kRelative32, kUnsigned32, kFromHeader32};
    append<std::uint32_t>(kHeaderSize + kRowSize * entries.size() - size());
    append<std::uint32_t>(entries.size());
    tables_.bytes.resize(kHeaderSize + kRowSize * entries.size());
    std::size_t row = kHeaderSize;
    for (const auto& [start, fde] : entries) {
      const std::size_t cie = common_entry(fde);
      put(row, start - tables_.address);
      put(row + 4, size());
      row += kRowSize;
      write_entry([&, &fde = fde] {
        append<std::uint32_t>(size() - cie);
        append<std::uint32_t>(fde.start - tables_.address - size());
        append<std::uint32_t>(fde.length);
        append<std::uint8_t>(0);
        append_rest(fde.instructions);
      });
    }
    return std::move(tables_);
  }

 private:
  // DW_EH_PE encodings.
  static constexpr std::uint8_t kUnsigned32 = 0x03;
  static constexpr std::uint8_t kRelative32 = 0x1b;
  static constexpr std::uint8_t kFromHeader32 = 0x3b;

  [[nodiscard]] std::size_t size() const { return tables_.bytes.size(); }

  template <typename T>
  void append(std::uint64_t value) {
    tables_.bytes.resize(size() + sizeof(T));
    std::memcpy(&tables_.bytes[size() - sizeof(T)], &value, sizeof(T));
  }
  void append_rest(const ByteReader& reader) {
    tables_.bytes.insert(tables_.bytes.end(), reader.rest().begin(), reader.rest().end());
  }
  void put(std::size_t at, std::uint64_t value) { std::memcpy(&tables_.bytes[at], &value, 4); }

  template <typename Body>
  void write_entry(Body body) {
    const std::size_t start = size();
    append<std::uint32_t>(0);
    body();
    put(start, size() - start - 4);
  }

  std::size_t common_entry(const Fde& fde) {
    const auto [place, is_new] =
        written_.try_emplace(fde.initial_instructions.rest().data(), size());
    if (!is_new) return place->second;
    write_entry([&] {
      append<std::uint32_t>(0);
      append<std::uint8_t>(1);
      const std::string_view letters = fde.signal_frame ? "zRS" : "zR";
      tables_.bytes.insert(tables_.bytes.end(), letters.begin(), letters.end());
      append<std::uint8_t>(0);
      // Every compiler's alignments fit in one byte of LEB128.
      append<std::uint8_t>(fde.code_alignment & 0x7f);
      append<std::uint8_t>(fde.data_alignment & 0x7f);
      append<std::uint8_t>(fde.return_register);
      append<std::uint8_t>(1);
      append<std::uint8_t>(kRelative32);
      append_rest(fde.initial_instructions);
    });
    return place->second;
  }

  ExtraTables tables_;
  std::map<const std::uint8_t*, std::size_t> written_;
};

}  // namespace

ExtraTables extra_tables(const ElfFile& file, const std::string& path) {
  const std::vector<CodeBytes> code = executable_parts(file);
  if (code.empty()) return {};
  const auto own = own_tables(file);
  std::map<std::uint64_t, Fde> entries;
  const auto add_if_missing = [&](const std::optional<Fde>& fde) {
    // The linker leaves the entries of functions that it dropped, at address zero.
    const auto holds = [&](const CodeBytes& part) {
      return fde->start >= part.address && fde->start < part.end();
    };
    if (fde && fde->length != 0 && std::ranges::any_of(code, holds) &&
        !(own && find_fde(*own, fde->start))) {
      entries.emplace(fde->start, *fde);
    }
  };

  if (!own) {
    const ByteReader section = section_named(file, ".eh_frame");
    for_each_frame_entry(section, [&](std::uint64_t address, const ByteReader&) {
      add_if_missing(read_fde(section, address));
    });
  }

  ByteReader section = section_named(file, ".debug_frame");
  std::unique_ptr<ElfFile> debug_file;
  if (section.empty() && !file.has_debug_info()) {
    debug_file = find_debug_file(path, file.build_id(), &file, {}).file;
    if (debug_file != nullptr) section = section_named(*debug_file, ".debug_frame");
  }
  for_each_frame_entry(section, [&](std::uint64_t, const ByteReader& entry) {
    add_if_missing(read_debug_fde(section, entry));
  });
  return entries.empty() ? ExtraTables{} : TableWriter(code.front().address).write(entries);
}

}  // namespace fiberscope::inspect
