#include "segments.hpp"

namespace fiberscope::inspect {
namespace {

// Empty if the file is too short.
std::span<const std::uint8_t> file_bytes(const ElfFile& file, std::uint64_t offset,
                                         std::uint64_t size) {
  std::size_t total = 0;
  const auto* all = reinterpret_cast<const std::uint8_t*>(elf_rawfile(file.elf(), &total));
  if (offset > total || size > total - offset) return {};
  return {all + offset, size};
}

std::vector<GElf_Phdr> segments_of(const ElfFile& file, std::uint32_t type) {
  std::vector<GElf_Phdr> segments;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(file.elf(), index, &segment) != nullptr; ++index) {
    if (segment.p_type == type) segments.push_back(segment);
  }
  return segments;
}

}  // namespace

std::vector<CodeBytes> executable_parts(const ElfFile& file) {
  std::vector<CodeBytes> parts;
  file.for_each_section([&](Elf_Scn*, const GElf_Shdr& header, std::string_view) {
    if ((header.sh_flags & SHF_EXECINSTR) != 0 && header.sh_type == SHT_PROGBITS) {
      parts.push_back({header.sh_addr, file_bytes(file, header.sh_offset, header.sh_size)});
    }
  });
  if (!parts.empty()) return parts;
  for (const GElf_Phdr& segment : segments_of(file, PT_LOAD)) {
    if ((segment.p_flags & PF_X) != 0) {
      parts.push_back({segment.p_vaddr, file_bytes(file, segment.p_offset, segment.p_filesz)});
    }
  }
  return parts;
}

std::optional<UnwindTables> own_tables(const ElfFile& file) {
  for (const GElf_Phdr& header : segments_of(file, PT_GNU_EH_FRAME)) {
    for (const GElf_Phdr& segment : segments_of(file, PT_LOAD)) {
      if (header.p_vaddr - segment.p_vaddr >= segment.p_filesz) continue;
      const ByteReader image(file_bytes(file, segment.p_offset, segment.p_filesz), segment.p_vaddr);
      return UnwindTables{image, header.p_vaddr};
    }
  }
  return std::nullopt;
}

}  // namespace fiberscope::inspect
