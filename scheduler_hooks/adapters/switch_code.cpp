#include "scheduler_hooks/adapters/switch_code.hpp"

#include <array>
#include <atomic>

namespace fiberscope::switch_code {
namespace {

// An entry that is used again while a handler reads it can at worst give that sample a wrong leaf.
struct Row {
  std::atomic<bool> in_use;
  Redirected routine;
};

// Every sample looks through those in use. A program has one to three for each of its runtimes.
constinit std::array<Row, 256> rows{};
constinit std::atomic<std::size_t> rows_used;

}  // namespace

bool add(const Redirected& routine) noexcept {
  std::size_t index = 0;
  while (index < rows.size() && rows[index].in_use.load()) ++index;
  if (index == rows.size()) return false;
  rows[index].routine = routine;
  rows[index].in_use.store(true);
  if (index >= rows_used.load()) rows_used.store(index + 1);
  return true;
}

void remove_between(std::uintptr_t low, std::uintptr_t high,
                    void (*release)(std::uintptr_t stub)) noexcept {
  for (std::size_t index = 0; index < rows_used.load(); ++index) {
    Row& row = rows[index];
    if (row.routine.site >= low && row.routine.site < high && row.in_use.exchange(false)) {
      release(row.routine.stub);
    }
  }
}

std::optional<Place> place_of(std::uintptr_t pc) noexcept {
  for (std::size_t index = 0, used = rows_used.load(); index < used; ++index) {
    if (!rows[index].in_use.load()) continue;
    const Redirected& routine = rows[index].routine;
    if (pc >= routine.stub && pc < routine.stub_end) {
      return Place{routine.site, routine.switches && pc >= routine.stub_hooked};
    }
    if (pc > routine.site && pc < routine.end && routine.switches) return Place{pc, true};
  }
  return std::nullopt;
}

}  // namespace fiberscope::switch_code
