#include "analysis/deadlocks.hpp"

#include <algorithm>

namespace fiberscope {

std::vector<Deadlock> find_deadlocks(const Profile& profile, const TaskSnapshot& snapshot) {
  struct Waiter {
    const Sample* sample = nullptr;
    TaskId holder{};
    TaskId reached_from{};
  };
  std::unordered_map<TaskId, Waiter> waiters;
  for (const TaskGroup& group : snapshot.groups) {
    for (const Sample* sample : group.samples) {
      const WaitInfo* wait = wait_of(profile, *sample);
      // A task that has been woken may still carry its last wait.
      if (wait != nullptr && wait->holder != TaskId{} && sample->state == SampleState::kParked) {
        waiters[sample->task] = {sample, wait->holder};
      }
    }
  }

  // A task has one holder, so a walk that meets an earlier walk has nothing new to find.
  std::vector<Deadlock> deadlocks;
  for (const auto& start : waiters) {
    auto at = waiters.find(start.first);
    if (at->second.reached_from != TaskId{}) continue;
    for (; at != waiters.end() && at->second.reached_from == TaskId{};
         at = waiters.find(at->second.holder)) {
      at->second.reached_from = start.first;
    }
    if (at == waiters.end() || at->second.reached_from != start.first) continue;
    Deadlock& cycle = deadlocks.emplace_back(1, at->second.sample);
    for (TaskId next = at->second.holder; next != at->first; next = waiters.at(next).holder) {
      cycle.push_back(waiters.at(next).sample);
    }
    std::rotate(cycle.begin(), std::ranges::min_element(cycle, {}, &Sample::task), cycle.end());
  }
  std::ranges::sort(deadlocks, {}, [](const Deadlock& cycle) { return cycle.front()->task; });
  return deadlocks;
}

}  // namespace fiberscope
