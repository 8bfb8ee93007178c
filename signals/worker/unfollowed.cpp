#include "signals/worker/unfollowed.hpp"

#include "scheduler_hooks/adapters/followed_switches.hpp"
#include "scheduler_hooks/registry/unknown_stacks.hpp"
#include "scheduler_hooks/side_stack.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

class Unwinder final : public RootFinder {
 public:
  [[nodiscard]] Root root_of(Worker& worker, const SavedRegisters& from) const noexcept override {
    // A handler's frames begin at the other end of the alternate stack, a megabyte away.
    constexpr std::size_t kSideStack = std::size_t{64} << 10;
    Root root{from.sp};
    on_side_stack(worker.alternate_stack.memory().first(kSideStack), [&] {
      const shared_code_map::Pin pin;
      std::array<std::byte, 4096> scratch;
      std::array<Frame, 2048> frames;
      const StackBounds anywhere{.range = {0, UINTPTR_MAX}, .estimated = true};
      const Walk walked =
          walk(pin.map(), registers_of(from), anywhere, StackMemory(own_memory(), scratch), frames);
      root = {std::max(walked.root_sp, from.sp), walked.root != RootFound::kNo};
    });
    return root;
  }
};

}  // namespace

TaskIdentity identify_unfollowed(const Worker& worker, const Walk& walked) noexcept {
  unknown_stacks::any_met.set(true);
  if (walked.root == RootFound::kNo || !walked.on_stack) return {};
  if (Task* known = task_really_holding(worker, walked.root_sp)) {
    const StateWord word = known->load(std::memory_order_acquire);
    const TaskIdentity identity = known->identity();
    if (word.state() != TaskState::kFree && known->is_unchanged(word)) {
      // It runs without our knowing, so the place where it last parked says nothing.
      known->flags.fetch_or(Task::kFramesUnknown);
      TaskTable::report_if_watched(*known);
      return identity;
    }
  }
  return {.id = unknown_stacks::id_for(walked.root_sp),
          .pointer = walked.root_sp,
          .origin = Origin::kFollowed};
}

void lend_unwinder_to_adapters() noexcept {
  static constinit Unwinder unwinder;
  use_root_finder(unwinder);
}

}  // namespace fiberscope
