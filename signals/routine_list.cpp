#include "signals/routine_list.hpp"

#include <algorithm>
#include <atomic>

namespace fiberscope::routine_list {
namespace {

// Never freed, and never changed once it is listed.
struct Addition {
  SwitchRoutine routine;
  std::size_t number;  // From 1.
  const Addition* earlier;
};

constinit std::atomic<const Addition*> last_addition;

}  // namespace

void add(SwitchRoutine routine) {
  const Addition* last = last_addition.load();
  const std::size_t number = last != nullptr ? last->number + 1 : 1;
  routine.id = static_cast<std::uint32_t>(number);
  for (const Addition* old = last; old != nullptr; old = old->earlier) {
    if (old->routine.module == routine.module && old->routine.address == routine.address &&
        old->routine.name == routine.name) {
      routine.id = old->routine.id;
      // A plugin that is opened again and again must not make the list grow.
      if (routine == old->routine) return;
      break;
    }
  }
  last_addition.store(new Addition{std::move(routine), number, last});
}

std::vector<SwitchRoutine> added_since(std::size_t& count) {
  std::vector<SwitchRoutine> routines;
  const Addition* addition = last_addition.load();
  for (; addition != nullptr && addition->number > count; addition = addition->earlier) {
    routines.push_back(addition->routine);
  }
  std::ranges::reverse(routines);
  count += routines.size();
  return routines;
}

}  // namespace fiberscope::routine_list
