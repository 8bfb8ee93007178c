// The switch routines that have been found in this process, for each recording to write down.
//
// One thread at a time adds, under the loader's lock, and possibly before this library's
// constructors have run. Any thread may read.
#pragma once

#include <vector>

#include "recording/switches.hpp"

namespace fiberscope::routine_list {

// Gives it an id, unless it replaces one with the same module, address and name.
void add(SwitchRoutine routine);
// What has been added since `count` additions were made. Brings `count` up to date.
std::vector<SwitchRoutine> added_since(std::size_t& count);

}  // namespace fiberscope::routine_list
