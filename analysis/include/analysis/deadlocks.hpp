// Cycles among the tasks that wait for something which another task holds.
#pragma once

#include "analysis/task_snapshot.hpp"

namespace fiberscope {

// Each sample's task waits for the next one's, and the last for the first, which has the lowest id.
// Each has a wait that is in Profile::waits.
using Deadlock = std::vector<const Sample*>;

// In the order of their first tasks. A task that only waits for a deadlocked one is not listed.
std::vector<Deadlock> find_deadlocks(const Profile& profile, const TaskSnapshot& snapshot);

}  // namespace fiberscope
