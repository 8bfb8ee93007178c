// Lets the command find the registry from outside, in a stripped program too.
#include <cstddef>

#include "base/registry_layout.hpp"
#include "scheduler_hooks/adapters/found_stacks.hpp"

namespace fiberscope {

namespace layout = registry_layout;

struct RegistryExport {
  static constexpr layout::RegistryMap map() {
    return {layout::kSignature, &task_table.size_, &task_table.chunks_, &task_table.coarse_time_,
            &adapters_stood_down};
  }

  static_assert(TaskTable::kChunkTasks == layout::kChunkTasks);
  static_assert(offsetof(TaskTable::Chunk, tasks) == layout::kRecordsAt);
  static_assert(offsetof(TaskTable::Chunk, holders) == layout::kHoldersAt);
};

[[gnu::used, gnu::retain]] constinit layout::RegistryMap registry_map = RegistryExport::map();

#define FIBERSCOPE_SAME_OFFSET(field) (offsetof(Task, field) == offsetof(layout::TaskRecord, field))
static_assert(sizeof(Task) == sizeof(layout::TaskRecord) &&
              offsetof(Task, registers) == offsetof(layout::TaskRecord, pc) &&
              FIBERSCOPE_SAME_OFFSET(state_word) && FIBERSCOPE_SAME_OFFSET(wait_reason) &&
              FIBERSCOPE_SAME_OFFSET(wait_object) && FIBERSCOPE_SAME_OFFSET(stack_high) &&
              FIBERSCOPE_SAME_OFFSET(resting_since) && FIBERSCOPE_SAME_OFFSET(ready) &&
              FIBERSCOPE_SAME_OFFSET(origin) && FIBERSCOPE_SAME_OFFSET(flags) &&
              FIBERSCOPE_SAME_OFFSET(stack_size) && FIBERSCOPE_SAME_OFFSET(parent_distance) &&
              FIBERSCOPE_SAME_OFFSET(id) && FIBERSCOPE_SAME_OFFSET(pointer) &&
              FIBERSCOPE_SAME_OFFSET(entry_depth) && FIBERSCOPE_SAME_OFFSET(name));
static_assert(static_cast<int>(TaskState::kNew) == layout::kNew &&
              static_cast<int>(TaskState::kPrimed) == layout::kPrimed &&
              static_cast<int>(TaskState::kRunning) == layout::kRunning &&
              static_cast<int>(TaskState::kParked) == layout::kParked);
static_assert(static_cast<int>(Origin::kThread) == layout::kThread &&
              static_cast<int>(Origin::kFound) == layout::kFound &&
              static_cast<int>(Origin::kFoundManaged) == layout::kFoundManaged &&
              static_cast<int>(Origin::kFollowed) == layout::kFollowed &&
              static_cast<int>(Origin::kCopied) == layout::kCopied);
static_assert(Task::kHasHolder == layout::kHasHolder &&
              Task::kSharesStack == layout::kSharesStack &&
              Task::kFramesUnknown == layout::kFramesUnknown);
static_assert(StackMark::kScramble == layout::kMarkScramble && offsetof(StackMark, id) == 0 &&
              offsetof(StackMark, seal) == 8);

}  // namespace fiberscope
