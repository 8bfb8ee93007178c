// Finds the frames that hold a pthread mutex. The mutex itself knows only its thread.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope::inspect {

// Fills SymbolTable::unlocks, if some thread of the recording waits for such a mutex. `files` is as
// for judge_exits().
void find_held_mutexes(Profile& profile, const std::map<std::uint32_t, std::string>& files = {});

}  // namespace fiberscope::inspect
