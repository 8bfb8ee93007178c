#include "function_table.hpp"

#include <algorithm>
#include <tuple>

namespace fiberscope {

FunctionTable::FunctionTable(std::initializer_list<const ElfFile*> files) {
  for (const ElfFile* file : files) {
    if (file == nullptr) continue;
    file->for_each_section([&](Elf_Scn* section, const GElf_Shdr& header, std::string_view name) {
      if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
        add_symbols(file->elf(), section, header);
      } else if (name.starts_with(".plt")) {
        entries_.push_back({header.sh_addr, header.sh_addr + header.sh_size, kStubs, true, false});
      }
    });
  }
  // Of a function's aliases, the one that people write: "malloc", not "__libc_malloc".
  std::ranges::sort(entries_, {}, [](const Entry& entry) {
    return std::tuple(entry.start, !entry.sized, !entry.exported, entry.name.find_first_not_of('_'),
                      entry.name.size(), entry.name);
  });
  const auto is_alias = [](const Entry& kept, const Entry& next) {
    return kept.start == next.start;
  };
  entries_.erase(std::unique(entries_.begin(), entries_.end(), is_alias), entries_.end());
}

void FunctionTable::add_symbols(Elf* elf, Elf_Scn* section, const GElf_Shdr& header) {
  // Assembly often gives no size. Such a function reaches to the next symbol, within reason.
  constexpr std::uint64_t kLargestUnsized = 256;
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Sym symbol;
  for (int i = 0; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const unsigned type = GELF_ST_TYPE(symbol.st_info);
    const char* name = elf_strptr(elf, header.sh_link, symbol.st_name);
    if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF ||
        name == nullptr) {
      continue;
    }
    const bool sized = symbol.st_size != 0;
    const std::string_view versioned = name;
    entries_.push_back({symbol.st_value,
                        symbol.st_value + (sized ? symbol.st_size : kLargestUnsized),
                        versioned.substr(0, versioned.find('@')), sized,
                        GELF_ST_BIND(symbol.st_info) != STB_LOCAL});
  }
}

std::string_view FunctionTable::find(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (after == entries_.begin() || address >= std::prev(after)->end) return {};
  return std::prev(after)->name;
}

}  // namespace fiberscope
