#include "collector/routine_list.hpp"

#include <algorithm>
#include <atomic>

namespace fiberscope::routine_list {
namespace {

constinit std::atomic<const Entry*> last_entry;

}  // namespace

void add(SwitchRoutine routine) {
  bool is_first = true;
  for (const Entry* entry = last_entry.load(); entry != nullptr; entry = entry->earlier) {
    const SwitchRoutine& old = entry->routine;
    if (old.name != routine.name) continue;
    if (old.module == routine.module && old.address == routine.address) {
      routine.id = old.id;
      // A plugin that is opened again and again must not make the list grow.
      if (routine == old) return;
      break;
    }
    // An entry with no module is a --switch name that was not found yet. The first find replaces
    // it.
    if (old.module.empty() && is_first) routine.id = old.id;
    is_first = false;
  }
  add(*new Entry{std::move(routine)});
}

void add(Entry& entry) noexcept {
  const bool needs_id = entry.routine.id == 0;
  entry.earlier = last_entry.load();
  do {
    entry.number = entry.earlier != nullptr ? entry.earlier->number + 1 : 1;
    if (needs_id) entry.routine.id = static_cast<std::uint32_t>(entry.number);
  } while (!last_entry.compare_exchange_weak(entry.earlier, &entry));
}

std::vector<SwitchRoutine> added_since(std::size_t& count) {
  std::vector<SwitchRoutine> routines;
  const Entry* entry = last_entry.load();
  for (; entry != nullptr && entry->number > count; entry = entry->earlier) {
    routines.push_back(entry->routine);
  }
  std::ranges::reverse(routines);
  count += routines.size();
  return routines;
}

}  // namespace fiberscope::routine_list
