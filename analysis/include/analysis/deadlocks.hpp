// Cycles among the tasks that wait for something which another task holds.
#pragma once

#include "analysis/task_snapshot.hpp"

namespace fiberscope {

// What a parked task waits for when the only worker that can resume it is blocked.
inline constexpr std::string_view kWorkerWait = "its worker";

struct DeadlockMember {
  const Sample* sample = nullptr;
  WaitInfo wait;
};

// Each task waits for the next, and the last for the first, which has the lowest id. That is the
// holder of its wait, unless only the thread that has a pthread mutex is known. The next is then
// the task that blocks that thread.
using Deadlock = std::vector<DeadlockMember>;

// In the order of their first tasks. A task that only waits for a deadlocked one is not listed.
// The snapshot is of the selection, and a cycle is listed only if all its tasks are in it.
std::vector<Deadlock> find_deadlocks(const Selection& selection, const TaskSnapshot& snapshot);
// If not, there is no deadlock at any moment.
bool may_have_deadlocks(const Profile& profile);

// "mutex 0x5610, held by task 7 deposit".
std::string describe_wait(const Profile& profile, const WaitInfo& wait);

}  // namespace fiberscope
