// Searches a target's memory for contexts: what a switch routine leaves when it parks a task.
//
// The first pass looks for the addresses at which such tasks go on, and walks each stack in the
// same copy of memory. The second looks for what points at them. Many contexts that it finds are
// stale, and parked_tasks.hpp chooses among them. Its memory grows with their number alone.
#pragma once

#include "context_reader.hpp"

namespace fiberscope::inspect {

struct ContextScan {
  struct Pointer {
    std::uint64_t address = 0;
    std::uint32_t context = 0;
  };

  // Those whose stacks are consistent. A guess is among them only if something points at it.
  std::vector<Context> contexts;
  std::vector<Pointer> pointers;
};

// `stacks` must be empty. `is_cancelled` is asked often, and what is returned after it has said yes
// is incomplete.
ContextScan scan_for_contexts(const Modules& modules, Calls& calls, Routines& routines,
                              StackSet& stacks, const std::function<bool()>& is_cancelled);

}  // namespace fiberscope::inspect
