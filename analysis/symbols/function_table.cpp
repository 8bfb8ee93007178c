#include "function_table.hpp"

#include <algorithm>
#include <tuple>

namespace fiberscope {
namespace {

// lld keeps the stubs of functions that are chosen at load time in a section of their own.
bool holds_stubs(std::string_view section) {
  return section.starts_with(".plt") || section == ".iplt";
}

// Assemblers mark code and data with "$x" and "$d" on AArch64, and may keep their ".L" labels.
bool is_assemblers_own(std::string_view name) {
  return name.starts_with('$') || name.starts_with(".L");
}

}  // namespace

FunctionTable::FunctionTable(std::initializer_list<const ElfFile*> files) {
  for (const ElfFile* file : files) {
    if (file == nullptr) continue;
    file->for_each_section([&](Elf_Scn* section, const GElf_Shdr& header, std::string_view name) {
      if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) {
        add_symbols(file->elf(), section, header);
      } else if (holds_stubs(name) && header.sh_size != 0) {
        entries_.push_back(
            {header.sh_addr, header.sh_addr + header.sh_size, kStubs, Kind::kSized, false});
      }
    });
  }
  // Of a function's aliases, the one that people write: "malloc", not "__libc_malloc".
  std::ranges::sort(entries_, {}, [](const Entry& entry) {
    return std::tuple(entry.start, entry.kind, !entry.exported, entry.name.find_first_not_of('_'),
                      entry.name.size(), entry.name, entry.lacks_neighbours);
  });
  drop_aliases_and_inner_labels();
}

void FunctionTable::add_symbols(Elf* elf, Elf_Scn* section, const GElf_Shdr& header) {
  Elf_Data* data = elf_getdata(section, nullptr);
  GElf_Sym symbol;
  for (int i = 0; data != nullptr && gelf_getsym(data, i, &symbol) != nullptr; ++i) {
    const unsigned type = GELF_ST_TYPE(symbol.st_info);
    const bool is_function = type == STT_FUNC || type == STT_GNU_IFUNC;
    if ((!is_function && type != STT_NOTYPE) || symbol.st_shndx == SHN_UNDEF) continue;
    const char* text = elf_strptr(elf, header.sh_link, symbol.st_name);
    const std::string_view name = text != nullptr ? text : "";
    Entry entry{
        symbol.st_value, symbol.st_value + symbol.st_size,          name.substr(0, name.find('@')),
        Kind::kSized,    GELF_ST_BIND(symbol.st_info) != STB_LOCAL, header.sh_type == SHT_DYNSYM};
    // Assembly often gives no size, or not even a type.
    if (!is_function || symbol.st_size == 0) {
      GElf_Shdr home;
      if (gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &home) == nullptr ||
          (home.sh_flags & SHF_EXECINSTR) == 0 || entry.start < home.sh_addr ||
          is_assemblers_own(name)) {
        continue;
      }
      entry.kind = is_function ? Kind::kUnsized : Kind::kLabel;
      if (symbol.st_size == 0) entry.end = home.sh_addr + home.sh_size;
    }
    if (!name.empty() && entry.start < entry.end) entries_.push_back(entry);
  }
}

void FunctionTable::drop_aliases_and_inner_labels() {
  std::size_t kept = 0;
  const Entry* outer = nullptr;
  for (Entry entry : entries_) {
    if (outer != nullptr && entry.start >= outer->end) outer = nullptr;
    const bool is_alias = kept != 0 && entries_[kept - 1].start == entry.start;
    if (is_alias || (outer != nullptr && entry.kind == Kind::kLabel)) continue;
    entry.enclosing = outer;
    if (outer != nullptr && entry.kind != Kind::kSized) entry.end = outer->end;
    entries_[kept] = entry;
    if (outer == nullptr && entry.kind == Kind::kSized) outer = &entries_[kept];
    ++kept;
  }
  entries_.resize(kept);
}

// A symbol without a size reaches to the next one, unless another function is known to begin first.
bool FunctionTable::covers(const Entry& entry, std::uint64_t address,
                           std::optional<AddressRange> unwound) {
  constexpr std::uint64_t kReachOfAnExport = 256;
  if (address >= entry.end) return false;
  if (entry.kind == Kind::kSized) return true;
  if (unwound) return unwound->low <= entry.start;
  return !entry.lacks_neighbours || address - entry.start < kReachOfAnExport;
}

std::string_view FunctionTable::find(std::uint64_t address,
                                     std::optional<AddressRange> unwound) const {
  const auto after = std::ranges::upper_bound(entries_, address, {}, &Entry::start);
  if (after == entries_.begin()) return {};
  for (const Entry* entry = &*std::prev(after); entry != nullptr; entry = entry->enclosing) {
    if (covers(*entry, address, unwound)) return entry->name;
  }
  return {};
}

}  // namespace fiberscope
