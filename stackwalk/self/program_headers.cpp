#include "stackwalk/self/program_headers.hpp"

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>

#include "stackwalk/self/safe_read.hpp"

namespace fiberscope {
namespace {

// l_phdr, l_entry and l_phnum, which follow one another in the private part of glibc's link_map.
struct HeaderFields {
  std::uintptr_t address;
  std::uintptr_t entry_point;
  ElfW(Half) count;
};

// glibc's record is longer than this, and has the fields at about 700 bytes.
constexpr std::size_t kBytesSearched = 1000;

// For when the fields were not found in the loader's record. It assumes that the ELF header is
// mapped at the bias, as it is in a library that was linked in the usual way.
std::optional<HeaderFields> fields_from_elf_header(std::uintptr_t bias) {
  const auto elf = safe_read<ElfW(Ehdr)>(bias);
  if (!elf || std::memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
  return HeaderFields{bias + elf->e_phoff, 0, elf->e_phnum};
}

}  // namespace

ProgramHeaderReader::ProgramHeaderReader() {
  // The program comes first both in dl_iterate_phdr and in the list of records. So the fields are
  // where the first record holds what dl_iterate_phdr says of the program.
  dl_phdr_info program{};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* out) {
        *static_cast<dl_phdr_info*>(out) = *info;
        return 1;
      },
      &program);
  const auto* record = reinterpret_cast<const std::byte*>(_r_debug.r_map);
  if (record == nullptr) return;
  for (std::size_t offset = sizeof(link_map); offset < kBytesSearched; offset += sizeof(void*)) {
    HeaderFields fields;
    std::memcpy(&fields, record + offset, sizeof fields);
    if (fields.address == reinterpret_cast<std::uintptr_t>(program.dlpi_phdr) &&
        fields.count == program.dlpi_phnum) {
      offset_ = offset;
      return;
    }
  }
}

std::vector<ElfW(Phdr)> ProgramHeaderReader::read(std::uintptr_t address,
                                                  const link_map& link) const {
  const auto fields = offset_ != 0 ? safe_read<HeaderFields>(address + offset_)
                                   : fields_from_elf_header(link.l_addr);
  if (!fields) return {};
  std::vector<ElfW(Phdr)> headers(fields->count);
  if (!safe_read(fields->address, headers.data(), std::span(headers).size_bytes())) return {};
  // The record may have been freed since it was copied, and now hold anything.
  const bool are_its_own = std::ranges::any_of(headers, [&](const auto& header) {
    return header.p_type == PT_DYNAMIC &&
           link.l_addr + header.p_vaddr == reinterpret_cast<std::uintptr_t>(link.l_ld);
  });
  if (!are_its_own) headers.clear();
  return headers;
}

}  // namespace fiberscope
