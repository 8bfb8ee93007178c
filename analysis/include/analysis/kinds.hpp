// Gives each task that has no name its kind: the program's own function that it was started in.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

// The kind of a task that the runtime keeps for itself.
inline constexpr std::string_view kSchedulerKind = "(scheduler)";

// Call it once the profile has its symbols, and after any merge. Each of `more_plumbing` is a
// FunctionPattern for functions that are not the program's own.
void name_tasks_by_kind(Profile& profile, const std::vector<std::string>& more_plumbing = {});

}  // namespace fiberscope
