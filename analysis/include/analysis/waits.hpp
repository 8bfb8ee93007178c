// Says what tasks wait for where their scheduler did not, from the names of their frames and from
// what was read of the program's memory.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

// These reasons are also sections of symbols/patterns.txt.
inline constexpr std::string_view kMutexWait = "mutex";
inline constexpr std::string_view kTimedMutexWait = "mutex with a timeout";
inline constexpr std::string_view kJoinWait = "join";
inline constexpr std::string_view kPthreadMutexWait = "pthread mutex";
inline constexpr std::string_view kYieldWait = "yield";

// Call it once a recording has its symbols, and before any merge. Afterwards every sample's wait
// has a reason, and a holder only if the names bear that out.
void explain_waits(Profile& profile);

}  // namespace fiberscope
