// Reads a loaded module's dynamic section in place: its symbols, relocations and dependencies.
//
// Unlike dlsym and dlopen it takes no lock, allocates nothing, runs no constructor and leaves
// dlerror() alone. The module must stay loaded while it is used.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

namespace fiberscope {

// Whether the address lies in one of the module's segments.
bool module_holds(const dl_phdr_info& module, std::uintptr_t address) noexcept;

class DynamicSection {
 public:
  using Symbol = ElfW(Sym);
  using Relocations = std::span<const ElfW(Rela)>;

  explicit DynamicSection(const dl_phdr_info& module) noexcept;

  // The symbol that the module exports under this name, or null. Without a version it is the
  // default one, as for dlsym. A symbol that has no version matches any.
  [[nodiscard]] const Symbol* find(const char* name, const char* version = nullptr) const noexcept;
  // Where that function is. Zero if there is none, or if a resolver chooses it at run time.
  [[nodiscard]] std::uintptr_t function_at(const Symbol* symbol) const noexcept;

  [[nodiscard]] const Symbol& symbol(std::size_t index) const noexcept { return symbols_[index]; }
  [[nodiscard]] const char* name_of(const Symbol& symbol) const noexcept {
    return strings_ + symbol.st_name;
  }
  // The version that the module asks for, or gives, under that symbol. Null if it has none.
  [[nodiscard]] const char* version_of(std::size_t index) const noexcept;

  // Those that the loader applies at once, less the leading run that names no symbol.
  [[nodiscard]] Relocations data_relocations() const noexcept { return data_relocations_; }
  // Those of the PLT, which it may leave until the first call.
  [[nodiscard]] Relocations call_relocations() const noexcept { return call_relocations_; }

  // Calls visit(const char*) for each entry with this tag, such as DT_NEEDED or DT_SONAME.
  template <typename Visit>
  void for_each_string(ElfW(Sxword) tag, Visit visit) const {
    for (const auto* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) visit(strings_ + entry->d_un.d_val);
    }
  }

 private:
  [[nodiscard]] bool exports(std::size_t index, const char* name,
                             const char* version) const noexcept;

  std::uintptr_t bias_;
  const ElfW(Dyn) * entries_ = nullptr;
  const char* strings_ = nullptr;
  const Symbol* symbols_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  const std::uint32_t* sysv_hash_ = nullptr;
  const ElfW(Half) * versions_ = nullptr;
  const ElfW(Verdef) * versions_defined_ = nullptr;
  const ElfW(Verneed) * versions_needed_ = nullptr;
  Relocations data_relocations_;
  Relocations call_relocations_;
};

}  // namespace fiberscope
