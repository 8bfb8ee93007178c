// Switch routines in words. The texts come from a recording, and have not been through printable().
#pragma once

#include "recording/switches.hpp"

namespace fiberscope {

// A name given with --switch that no module of the program has.
inline bool is_unknown_name(const SwitchRoutine& routine) { return routine.module.empty(); }

// It stands for a whole module, in which routines could not be looked for.
inline bool is_unsearched_module(const SwitchRoutine& routine) {
  return !routine.module.empty() && routine.address == 0 && routine.size == 0;
}

// Its function's short name, or "libfoo.so+0x1f40" in stripped code.
std::string routine_name(const SwitchRoutine& routine);

// "jump, ontop in libfoo.so; php+0x1f40". It names a few, and counts the rest.
std::string list_routines(std::span<const SwitchRoutine* const> routines);

}  // namespace fiberscope
