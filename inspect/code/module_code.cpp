#include "module_code.hpp"

#include <algorithm>

#include "segments.hpp"

namespace fiberscope::inspect {
namespace {

// Calls visit(symbol, name, is_dynamic).
template <typename Visit>
void for_each_symbol(const ElfFile& file, Visit visit) {
  file.for_each_section([&](Elf_Scn* section, const GElf_Shdr& header, std::string_view) {
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) return;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const char* name = elf_strptr(file.elf(), header.sh_link, symbol.st_name);
      if (name != nullptr) visit(symbol, std::string_view(name), header.sh_type == SHT_DYNSYM);
    }
  });
}

// Other relocations fill variables, which the program may change. The two processors' numbers for
// them do not overlap.
bool fills_slot_of_stub(const GElf_Rela& entry) {
  const auto type = GELF_R_TYPE(entry.r_info);
  return type == R_X86_64_JUMP_SLOT || type == R_AARCH64_JUMP_SLOT;
}

bool fills_import_slot(const GElf_Rela& entry) {
  const auto type = GELF_R_TYPE(entry.r_info);
  return fills_slot_of_stub(entry) || type == R_X86_64_GLOB_DAT || type == R_AARCH64_GLOB_DAT;
}

std::map<std::uint64_t, std::string_view> read_imports(const ElfFile& file,
                                                       bool (*counts)(const GElf_Rela&)) {
  std::map<std::uint64_t, std::string_view> imports;
  file.for_each_section([&](Elf_Scn* section, const GElf_Shdr& header, std::string_view) {
    Elf_Scn* table = elf_getscn(file.elf(), header.sh_link);
    GElf_Shdr table_header;
    if (header.sh_type != SHT_RELA || gelf_getshdr(table, &table_header) == nullptr) return;
    Elf_Data* data = elf_getdata(section, nullptr);
    GElf_Rela entry;
    for (int index = 0; gelf_getrela(data, index, &entry) != nullptr; ++index) {
      GElf_Sym symbol;
      if (!counts(entry) ||
          gelf_getsym(elf_getdata(table, nullptr), static_cast<int>(GELF_R_SYM(entry.r_info)),
                      &symbol) == nullptr) {
        continue;
      }
      const char* name = elf_strptr(file.elf(), table_header.sh_link, symbol.st_name);
      if (name != nullptr) imports[entry.r_offset] = name;
    }
  });
  return imports;
}

}  // namespace

std::unique_ptr<ModuleCode> ModuleCode::of(const ElfFile& file, const ExtraTables& extra) {
  GElf_Ehdr header;
  if (gelf_getehdr(file.elf(), &header) == nullptr || gelf_getclass(file.elf()) != ELFCLASS64 ||
      (header.e_machine != EM_X86_64 && header.e_machine != EM_AARCH64)) {
    return nullptr;
  }
  std::unique_ptr<ModuleCode> code(new ModuleCode(file));
  code->decoder_ = header.e_machine == EM_X86_64 ? make_x86_decoder() : make_arm_decoder();
  code->sections_ = executable_parts(file);
  if (const auto own = own_tables(file)) code->tables_.push_back(*own);
  if (!extra.bytes.empty()) code->tables_.push_back({{extra.bytes, extra.address}, extra.address});
  return code;
}

CodeBytes ModuleCode::bytes_at(std::uint64_t address) const {
  for (const CodeBytes& section : sections_) {
    if (address >= section.address && address < section.end()) {
      return {address, section.bytes.subspan(address - section.address)};
    }
  }
  return {address};
}

Instruction ModuleCode::decode(std::uint64_t address) const {
  const CodeBytes code = bytes_at(address);
  if (code.bytes.empty()) return {.address = address, .size = 1, .flow = Flow::kUndecoded};
  return decoder_->decode(code);
}

std::vector<Instruction> ModuleCode::decode(const Region& region) const {
  std::vector<Instruction> instructions;
  for (std::uint64_t at = region.start; at < region.end; at = instructions.back().end()) {
    instructions.push_back(decode(at));
  }
  return instructions;
}

Region ModuleCode::region_of(std::uint64_t address) const {
  const auto section = std::ranges::find_if(sections_, [&](const CodeBytes& part) {
    return address >= part.address && address < part.end();
  });
  if (section == sections_.end()) return {address, address};
  Region region{section->address, section->end()};
  for (const UnwindTables& tables : tables_) {
    const auto entry = find_preceding_fde(tables, address);
    if (entry && address - entry->start < entry->length && entry->start >= section->address) {
      region = {entry->start, std::min(entry->start + entry->length, section->end()), true, true};
      break;
    }
    if (entry) region.start = std::clamp(entry->start + entry->length, region.start, address);
    // The next entry's start, by bisection.
    for (std::uint64_t low = address + 1; low < region.end;) {
      const std::uint64_t middle = low + (region.end - low) / 2;
      const auto later = find_preceding_fde(tables, middle);
      if (later && later->start > address && later->start <= middle) {
        region.end = later->start;
      } else {
        low = middle + 1;
      }
    }
  }
  const auto next = std::ranges::upper_bound(symbols(), address, {}, &Symbol::address);
  if (next != symbols().end()) region.end = std::min(region.end, next->address);
  if (next != symbols().begin() && std::prev(next)->address >= region.start) {
    region.start = std::prev(next)->address;
    region.is_function = true;
  }
  return region;
}

const std::vector<ModuleCode::Symbol>& ModuleCode::symbols() const {
  if (symbols_) return *symbols_;
  symbols_.emplace();
  for_each_symbol(file_, [&](const GElf_Sym& symbol, std::string_view name, bool is_dynamic) {
    const int type = GELF_ST_TYPE(symbol.st_info);
    // A local symbol with no type is a label inside a routine.
    const bool is_label = type == STT_NOTYPE && GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
    if (symbol.st_shndx != SHN_UNDEF && type <= STT_FUNC && !is_label &&
        !bytes_at(symbol.st_value).bytes.empty()) {
      symbols_->push_back({symbol.st_value, symbol.st_size, name, is_dynamic});
    }
  });
  std::ranges::sort(*symbols_, {}, [](const Symbol& symbol) {
    return std::tuple(symbol.address, !symbol.is_exported, symbol.name);
  });
  return *symbols_;
}

const ModuleCode::Symbol* ModuleCode::symbol_at(std::uint64_t address) const {
  const auto found = std::ranges::lower_bound(symbols(), address, {}, &Symbol::address);
  return found != symbols().end() && found->address == address ? &*found : nullptr;
}

bool ModuleCode::mentions(bool (*matches)(std::string_view)) const {
  bool found = false;
  for_each_symbol(file_,
                  [&](const GElf_Sym&, std::string_view name, bool) { found |= matches(name); });
  return found;
}

const ModuleCode::Symbol* ModuleCode::export_named(std::string_view name) const {
  const auto found = std::ranges::find_if(
      symbols(), [&](const Symbol& symbol) { return symbol.is_exported && symbol.name == name; });
  return found != symbols().end() ? &*found : nullptr;
}

std::string_view ModuleCode::import_at(std::uint64_t slot) const {
  if (!imports_) imports_ = read_imports(file_, fills_import_slot);
  const auto found = imports_->find(slot);
  return found != imports_->end() ? found->second : std::string_view();
}

bool ModuleCode::has_stub_for(std::string_view name) const {
  return imports(name) &&
         std::ranges::any_of(read_imports(file_, fills_slot_of_stub),
                             [&](const auto& entry) { return entry.second == name; });
}

bool ModuleCode::imports(std::string_view name) const {
  if (!imports_) imports_ = read_imports(file_, fills_import_slot);
  return std::ranges::any_of(*imports_, [&](const auto& entry) { return entry.second == name; });
}

}  // namespace fiberscope::inspect
