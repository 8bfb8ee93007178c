// Every task at one moment of a recording, with identical stacks grouped.
#pragma once

#include "analysis/selection.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {

struct TaskGroup {
  const Sample* example = nullptr;  // That of the task which has waited longest.
  std::uint64_t longest_wait_ns = 0;
  std::vector<TaskId> tasks;           // As shown_task() gives them.
  std::vector<const Sample*> samples;  // Of those tasks, in the same order.
};

struct TaskSnapshot {
  std::uint64_t time_ns = 0;
  bool moved_from_end = false;    // No moment was asked for, and most tasks were gone by the end.
  std::vector<TaskGroup> groups;  // Rarest first; among equals, the longest wait first.
  // Stacks that were found in memory, and may be what tasks left behind. They are not in `groups`.
  std::vector<TaskGroup> doubtful_groups;
  const Sample* crashed = nullptr;  // It is in `groups` too.
  // An estimate of the tasks that had changed and that the budget had not reached yet.
  std::uint64_t unwalked = 0;
};

// Null if the scheduler named none.
const WaitInfo* wait_of(const Profile& profile, const Sample& sample);

// Throws UserError if the moment is outside the recording.
TaskSnapshot snapshot_tasks(const Selection& selection, std::optional<std::uint64_t> at_ns);

}  // namespace fiberscope
