#include "search_order.hpp"

#include <algorithm>
#include <string_view>

namespace fiberscope {
namespace {

std::string_view file_name_of(std::string_view path) noexcept {
  return path.substr(path.rfind('/') + 1);
}

// Whether a DT_NEEDED entry may mean this library.
bool is_called(const Library& library, std::string_view needed) noexcept {
  bool same = file_name_of(library.module.dlpi_name) == file_name_of(needed);
  library.section.for_each_string(DT_SONAME, [&](const char* name) { same |= needed == name; });
  return same;
}

// The loader tries the names that libraries were asked for by, which it does not show. Two that
// share a file name, such as plugins in different folders, cannot be told apart here.
const Library* only_one_called(std::string_view needed, std::span<const Library> all) noexcept {
  const auto matches = [&](const Library& library) { return is_called(library, needed); };
  const auto first = std::ranges::find_if(all, matches);
  return first != all.end() && std::none_of(first + 1, all.end(), matches) ? &*first : nullptr;
}

// A library is loaded for the first one that needs it.
const Library* loader_of(const Library& library, std::span<const Library> all) noexcept {
  for (const Library* earlier = all.data(); earlier != &library; ++earlier) {
    bool needs = false;
    earlier->section.for_each_string(DT_NEEDED,
                                     [&](const char* name) { needs |= is_called(library, name); });
    if (needs) return earlier;
  }
  return nullptr;
}

}  // namespace

std::vector<Library> loaded_libraries() {
  // The room is made first, so that no exception leaves the loader's callback.
  std::size_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info*, std::size_t, void* raw) { return ++*static_cast<std::size_t*>(raw), 0; },
      &count);
  std::vector<Library> all;
  all.reserve(count);
  dl_iterate_phdr(
      [](dl_phdr_info* module, std::size_t, void* raw) {
        auto& out = *static_cast<std::vector<Library>*>(raw);
        if (out.size() < out.capacity()) out.push_back({*module, DynamicSection(*module)});
        return 0;
      },
      &all);
  return all;
}

const Library* first_to_define(const char* name, std::span<const Library> libraries) noexcept {
  const auto first = std::ranges::find_if(
      libraries, [&](const Library& library) { return library.section.find(name) != nullptr; });
  return first != libraries.end() ? &*first : nullptr;
}

std::vector<const Library*> libraries_opened_with(const dl_phdr_info& module,
                                                  std::span<const Library> all) {
  const auto own = std::ranges::find_if(
      all, [&](const Library& library) { return library.module.dlpi_phdr == module.dlpi_phdr; });
  if (own == all.end()) return {};
  const Library* root = &*own;
  while (const Library* earlier = loader_of(*root, all)) root = earlier;

  std::vector<const Library*> order = {root};
  bool complete = true;
  for (std::size_t i = 0; i < order.size() && complete; ++i) {
    order[i]->section.for_each_string(DT_NEEDED, [&](const char* name) {
      const Library* needed = only_one_called(name, all);
      complete &= needed != nullptr;
      if (std::ranges::find(order, needed) == order.end()) order.push_back(needed);
    });
  }
  return complete ? order : std::vector<const Library*>();
}

}  // namespace fiberscope
