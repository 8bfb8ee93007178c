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
    const Walk walked = walk_own_stack(worker, from, UINTPTR_MAX, kMostFrames);
    return {std::max(walked.root_sp, from.sp), walked.root != RootFound::kNo};
  }

  [[nodiscard]] bool is_near_caller(Worker& worker, const SavedRegisters& from,
                                    std::uintptr_t sp) const noexcept override {
    constexpr std::size_t kFew = 4;
    return walk_own_stack(worker, from, sp, kFew).root == RootFound::kEntry;
  }

 private:
  static constexpr std::size_t kMostFrames = 2048;  // They fill half of the side stack at most.

  static Walk walk_own_stack(Worker& worker, const SavedRegisters& from, std::uintptr_t up_to,
                             std::size_t most_frames) noexcept {
    // A handler's frames begin at the other end of the alternate stack, a megabyte away.
    constexpr std::size_t kSideStack = std::size_t{64} << 10;
    Walk walked;
    on_side_stack(worker.alternate_stack.memory().first(kSideStack), [&] {
      const shared_code_map::Pin pin;
      std::array<std::byte, 4096> scratch;
      std::array<Frame, kMostFrames> frames;
      const StackBounds bounds{.range = {0, up_to}, .entry_sp = up_to, .estimated = true};
      walked = walk(pin.map(), registers_of(from), bounds, StackMemory(own_memory(), scratch),
                    std::span(frames).first(most_frames));
    });
    return walked;
  }
};

}  // namespace

TaskIdentity identify_unfollowed(const Worker& worker, const Capture& capture) noexcept {
  const Walk& walked = capture.walk;
  unknown_stacks::any_met.set(true);
  if (walked.root == RootFound::kNo || !walked.on_stack) return {};
  if (Task* known = task_really_holding(worker, walked.root_sp)) {
    const StateWord word = known->load(std::memory_order_acquire);
    const TaskIdentity identity = known->identity();
    if (word.state() != TaskState::kFree && known->is_unchanged(word)) {
      // It runs without our knowing, so the place where it last parked says nothing. That is
      // unless the worker has been seen to switch since the stack was taken.
      if (worker.turn() == capture.turn) {
        known->flags.fetch_or(Task::kFramesUnknown);
        TaskTable::report_if_watched(*known);
      }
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
