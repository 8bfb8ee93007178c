// Works out where the loader would look for a symbol, without asking it.
//
// For use inside dlopen, whose lock keeps every module loaded. The functions allocate.
#pragma once

#include <vector>

#include "dynamic_section.hpp"

namespace fiberscope {

struct Library {
  dl_phdr_info module;
  DynamicSection section;

  // Zero if it exports no such function.
  [[nodiscard]] std::uintptr_t function(const char* name) const noexcept {
    return section.function_at(section.find(name));
  }
};

// In the order of loading.
std::vector<Library> loaded_libraries();

// Null if none does.
const Library* first_to_define(const char* name, std::span<const Library> libraries) noexcept;

// What RTLD_DEEPBIND has `module` search first: the library that dlopen was asked for when `module`
// was loaded, and then all that it needs, breadth first. Empty if one of those cannot be found.
std::vector<const Library*> libraries_opened_with(const dl_phdr_info& module,
                                                  std::span<const Library> all);

}  // namespace fiberscope
