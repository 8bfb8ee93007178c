// The switch routines that have been found in this process, for each recording to write down.
//
// Any thread may add or read, also before this library's constructors have run.
#pragma once

#include <vector>

#include "recording/switches.hpp"

namespace fiberscope::routine_list {

// Never freed, and never changed once it is listed.
struct Entry {
  SwitchRoutine routine;
  std::size_t number = 0;  // From 1.
  const Entry* earlier = nullptr;
};

// Gives it an id, unless it replaces one with the same name and either the same place or none.
void add(SwitchRoutine routine);
// Async-signal-safe. It gets an id if it has none.
void add(Entry& entry) noexcept;
// What has been added since `count` additions were made. Brings `count` up to date.
std::vector<SwitchRoutine> added_since(std::size_t& count);

}  // namespace fiberscope::routine_list
