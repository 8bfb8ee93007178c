#include "dynamic_section.hpp"

#include <algorithm>
#include <cstring>

namespace fiberscope {
namespace {

// In a symbol's version number: this is not the default version of its name.
constexpr ElfW(Half) kHiddenVersion = 0x8000;

std::uint32_t gnu_hash_of(const char* name) noexcept {
  std::uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
  return hash;
}

std::uint32_t sysv_hash_of(const char* name) noexcept {
  std::uint32_t hash = 0;
  for (; *name != '\0'; ++name) {
    hash = (hash << 4) + static_cast<unsigned char>(*name);
    hash = (hash ^ ((hash >> 24) & 0xf0)) & 0x0fffffff;
  }
  return hash;
}

// Version records are chained by offsets in bytes, and zero ends a chain.
template <typename To>
const To* linked(const void* from, std::uint32_t offset) noexcept {
  return offset != 0 ? reinterpret_cast<const To*>(static_cast<const char*>(from) + offset)
                     : nullptr;
}

}  // namespace

bool module_holds(const dl_phdr_info& module, std::uintptr_t address) noexcept {
  return std::ranges::any_of(std::span(module.dlpi_phdr, module.dlpi_phnum), [&](const auto& part) {
    return part.p_type == PT_LOAD && address - module.dlpi_addr - part.p_vaddr < part.p_memsz;
  });
}

DynamicSection::DynamicSection(const dl_phdr_info& module) noexcept : bias_(module.dlpi_addr) {
  for (const auto& header : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (header.p_type == PT_DYNAMIC && header.p_filesz != 0) {
      entries_ = reinterpret_cast<const ElfW(Dyn)*>(bias_ + header.p_vaddr);
    }
  }
  const ElfW(Rela)* data = nullptr;
  const ElfW(Rela)* calls = nullptr;
  std::size_t data_count = 0;
  std::size_t call_count = 0;
  std::size_t relative_count = 0;
  for (const auto* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    const std::uintptr_t value = entry->d_un.d_val;
    // The loader adds the bias to some of the addresses, and to none in a read-only section.
    const auto point = [&]<typename T>(const T*& pointer) {
      pointer = reinterpret_cast<const T*>(module_holds(module, value) ? value : bias_ + value);
    };
    if (entry->d_tag == DT_STRTAB) point(strings_);
    if (entry->d_tag == DT_SYMTAB) point(symbols_);
    if (entry->d_tag == DT_GNU_HASH) point(gnu_hash_);
    if (entry->d_tag == DT_HASH) point(sysv_hash_);
    if (entry->d_tag == DT_VERSYM) point(versions_);
    if (entry->d_tag == DT_VERDEF) point(versions_defined_);
    if (entry->d_tag == DT_VERNEED) point(versions_needed_);
    if (entry->d_tag == DT_RELA && value != 0) point(data);
    if (entry->d_tag == DT_JMPREL && value != 0) point(calls);
    if (entry->d_tag == DT_RELASZ) data_count = value / sizeof(ElfW(Rela));
    if (entry->d_tag == DT_PLTRELSZ) call_count = value / sizeof(ElfW(Rela));
    if (entry->d_tag == DT_RELACOUNT) relative_count = value;
  }
  if (data != nullptr) {
    data_relocations_ = Relocations(data, data_count).subspan(std::min(relative_count, data_count));
  }
  if (calls != nullptr) call_relocations_ = {calls, call_count};
}

const DynamicSection::Symbol* DynamicSection::find(const char* name,
                                                   const char* version) const noexcept {
  if (gnu_hash_ != nullptr && gnu_hash_[0] != 0) {
    // The counts of buckets, of unhashed symbols and of filter words; a shift; then the three
    // tables. The lowest bit of a hash in the last one ends a chain.
    const std::uint32_t hash = gnu_hash_of(name);
    const std::uint32_t* buckets = gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(ElfW(Addr)) / 4);
    const std::uint32_t* hashes = buckets + gnu_hash_[0];
    for (std::uint32_t index = buckets[hash % gnu_hash_[0]]; index != 0; ++index) {
      const std::uint32_t other = hashes[index - gnu_hash_[1]];
      if ((other | 1) == (hash | 1) && exports(index, name, version)) return &symbols_[index];
      if ((other & 1) != 0) break;
    }
  } else if (sysv_hash_ != nullptr && sysv_hash_[0] != 0) {
    // The counts of buckets and of symbols; the buckets; then each symbol's successor.
    const std::uint32_t* buckets = sysv_hash_ + 2;
    const std::uint32_t* successors = buckets + sysv_hash_[0];
    for (std::uint32_t index = buckets[sysv_hash_of(name) % sysv_hash_[0]]; index != 0;
         index = successors[index]) {
      if (exports(index, name, version)) return &symbols_[index];
    }
  }
  return nullptr;
}

bool DynamicSection::exports(std::size_t index, const char* name,
                             const char* version) const noexcept {
  const Symbol& symbol = symbols_[index];
  if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ||
      std::strcmp(name_of(symbol), name) != 0) {
    return false;
  }
  const char* own = version_of(index);
  if (own == nullptr) return true;
  return version != nullptr ? std::strcmp(own, version) == 0
                            : (versions_[index] & kHiddenVersion) == 0;
}

std::uintptr_t DynamicSection::function_at(const Symbol* symbol) const noexcept {
  if (symbol == nullptr || symbol->st_shndx == SHN_ABS) return 0;
  const auto type = ELF64_ST_TYPE(symbol->st_info);
  return type == STT_FUNC || type == STT_NOTYPE ? bias_ + symbol->st_value : 0;
}

const char* DynamicSection::version_of(std::size_t index) const noexcept {
  const int number = versions_ != nullptr ? versions_[index] & ~kHiddenVersion : 0;
  if (number <= VER_NDX_GLOBAL) return nullptr;
  for (const auto* own = versions_defined_; own != nullptr;
       own = linked<ElfW(Verdef)>(own, own->vd_next)) {
    if (own->vd_ndx != number) continue;
    const auto* label = linked<ElfW(Verdaux)>(own, own->vd_aux);
    return label != nullptr ? strings_ + label->vda_name : nullptr;
  }
  for (const auto* file = versions_needed_; file != nullptr;
       file = linked<ElfW(Verneed)>(file, file->vn_next)) {
    for (const auto* need = linked<ElfW(Vernaux)>(file, file->vn_aux); need != nullptr;
         need = linked<ElfW(Vernaux)>(need, need->vna_next)) {
      if ((need->vna_other & ~kHiddenVersion) == number) return strings_ + need->vna_name;
    }
  }
  return nullptr;
}

}  // namespace fiberscope
