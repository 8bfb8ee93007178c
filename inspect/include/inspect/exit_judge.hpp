// Tells the tasks that have finished from those that wait, where the runtime does not say.
//
// A finished task's last act is a switch, so its stack looks like that of any parked task. What
// differs is the code that it would run if it were resumed, which is read from the program's files.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope::inspect {

// Gives a verdict to each suspect stack that has none, and removes the tasks that had finished.
// A stack stays undecided if a file is missing or has changed, or if the code allows both readings.
// Call it before recordings are merged. `files` has, by module id, where to read those modules
// whose own paths do not lead to them from here.
void judge_exits(Profile& profile, const std::map<std::uint32_t, std::string>& files = {});

}  // namespace fiberscope::inspect
