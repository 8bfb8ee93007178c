#include "routine_names.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/names.hpp"
#include "analysis/text.hpp"

namespace fiberscope {

std::string routine_name(const SwitchRoutine& routine) {
  if (!routine.name.empty()) return short_name(demangle(routine.name));
  return fmt::format("{}+{:#x}", base_name(routine.module), routine.address);
}

std::string list_routines(std::span<const SwitchRoutine* const> routines) {
  // About two lines of a terminal.
  constexpr std::size_t kMostNamed = 6;
  const auto named = routines.first(std::min(routines.size(), kMostNamed));
  std::vector<std::string_view> modules;
  for (const SwitchRoutine* routine : named) {
    if (std::ranges::count(modules, routine->module) == 0) modules.push_back(routine->module);
  }
  std::vector<std::string> parts;
  for (const std::string_view module : modules) {
    std::vector<std::string> names;
    bool has_symbol = false;
    for (const SwitchRoutine* routine : named) {
      if (routine->module != module) continue;
      names.push_back(routine_name(*routine));
      has_symbol |= !routine->name.empty();
    }
    parts.push_back(fmt::format("{}{}{}", fmt::join(names, ", "), has_symbol ? " in " : "",
                                has_symbol ? base_name(module) : ""));
  }
  if (named.size() < routines.size()) {
    parts.push_back(fmt::format("and {} more", routines.size() - named.size()));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace fiberscope
