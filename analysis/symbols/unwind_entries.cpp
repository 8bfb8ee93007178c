#include "unwind_entries.hpp"

#include "file_segments.hpp"

namespace fiberscope {

UnwindEntries::UnwindEntries(const ElfFile* file) {
  if (file == nullptr) return;
  const FileSegments segments(*file, 0);
  if (const std::uint64_t index = segments.address_of(PT_GNU_EH_FRAME); index != 0) {
    indexed_ = {segments.segment_around(index), index};
  } else {
    list_entries(*file);
  }
}

void UnwindEntries::list_entries(const ElfFile& file) {
  file.for_each_section([&](Elf_Scn*, const GElf_Shdr& header, std::string_view name) {
    if (name != ".eh_frame") return;
    const ByteReader section(file.section_bytes(name), header.sh_addr);
    for (ByteReader rest = section; !rest.empty(); rest.take(rest.fixed<std::uint32_t>())) {
      if (const auto entry = read_fde(section, rest.address())) {
        listed_[entry->start] = {entry->start, entry->start + entry->length};
      }
    }
  });
}

std::optional<AddressRange> UnwindEntries::function_at(std::uint64_t address) const {
  if (indexed_) {
    const auto entry = find_fde(*indexed_, address);
    if (!entry) return std::nullopt;
    return AddressRange{entry->start, entry->start + entry->length};
  }
  const auto after = listed_.upper_bound(address);
  if (after == listed_.begin() || !std::prev(after)->second.contains(address)) return std::nullopt;
  return std::prev(after)->second;
}

}  // namespace fiberscope
