#include "signals/worker/capture.hpp"

#include <algorithm>

#include "scheduler_hooks/adapters/copying_switches.hpp"
#include "scheduler_hooks/adapters/switch_code.hpp"
#include "scheduler_hooks/registry/unknown_stacks.hpp"
#include "stackwalk/self/safe_read.hpp"

namespace fiberscope {
namespace {

// How far below the call of a switch routine its own code, and ours in it, may have the stack.
constexpr std::uintptr_t kSwitchFrames = 2048;
// An outermost frame is taken to be no larger, and no stack to be smaller.
constexpr std::uintptr_t kLargestRootFrame = 2048;

bool is_whole(const Walk& walked) noexcept {
  return walked.end == WalkEnd::kRoot || walked.end == WalkEnd::kDepthLimit;
}

// One stop of one worker.
class Capturer {
 public:
  Capturer(const Worker& worker, const WorkerStop& stop, const CodeMap& code,
           const CaptureRoom& room) noexcept
      : worker_(worker), stop_(stop), code_(code), room_(room) {}

  Capture run() noexcept {
    const Task* task = worker_.running();
    if (const auto place =
            stop_.registers.interrupted ? switch_code::place_of(pc()) : std::nullopt) {
      return task != nullptr ? in_switch_routine(*task, *place) : dropped(DropReason::kMidSwitch);
    }
    if (const auto capture = still_leaving(task)) return *capture;
    if (worker_.switching.get()) {
      return task != nullptr ? between_halves(*task) : dropped(DropReason::kMidSwitch);
    }
    if (task == nullptr) {
      return worker_.current.get() != nullptr ? dropped(DropReason::kTaskFinished)
                                              : on_unknown_stack();
    }
    const Walk walked = walk_as(*task, stop_.registers, room_.frames);
    return is_on_stack_of(*task, walked) ? kept(*task, walked) : on_unknown_stack();
  }

 private:
  [[nodiscard]] std::uintptr_t pc() const noexcept {
    return stop_.registers.values[processor::kPc];
  }
  [[nodiscard]] std::uintptr_t sp() const noexcept { return stop_.registers.sp(); }

  [[nodiscard]] Capture dropped(DropReason reason) const noexcept {
    return {reason, {}, {}, worker_.id()};
  }

  [[nodiscard]] Capture kept(const Task& task, const Walk& walked) const noexcept {
    Capture capture{DropReason::kNone, task.identity(), walked, worker_.id(), worker_.turn()};
    capture.measure_stack(task, sp());
    capture.in_callback = worker_.is_between_polls();
    const std::size_t words = worker_.copy_labels(&task, room_.labels.data()).value_or(0);
    capture.labels = std::span(room_.labels).first(words);
    return capture;
  }

  [[nodiscard]] Walk walk_as(const Task& task, const Registers& from,
                             std::span<Frame> frames) const noexcept {
    const Task& owner = worker_.stack_owner(task);
    const StackBounds bounds = bounds_of(owner, stop_.alternate_stack);
    const bool in_place = stop_.is_own_stack && !bounds.estimated;
    if (in_place) prefetch_stack(from.sp(), bounds.range.high);
    return walk(code_, from, bounds,
                in_place ? StackMemory()
                         : StackMemory(stop_.memory != nullptr ? *stop_.memory : own_memory(),
                                       room_.scratch),
                frames);
  }

  // Estimated bounds take in the stacks that lie below, and only the root tells them apart.
  [[nodiscard]] bool is_on_stack_of(const Task& task, const Walk& walked) const noexcept {
    if (!walked.on_stack || !task.has_estimated_stack() || walked.root == RootFound::kEntry) {
      return walked.on_stack;
    }
    if (walked.root < RootFound::kPlanted) return unknown_stacks::may_hold(task, sp());
    return task.holds(walked.root_sp + kLargestRootFrame) || task.holds(walked.root_sp) ||
           task.stack_high.get() - walked.root_sp <= kLargestRootFrame;
  }

  [[nodiscard]] Walk leaf_only(std::uintptr_t address) const noexcept {
    room_.frames[0] = entry_frame(code_, address);
    return {.depth = 1, .end = WalkEnd::kNoUnwindInfo, .on_stack = true};
  }

  // The routine has no unwind information, or none that holds while it moves the stack pointer.
  [[nodiscard]] Capture in_switch_routine(const Task& task,
                                          const switch_code::Place& place) const noexcept {
    const SavedRegisters resumed = task.registers.get();
    const auto is_under = [&](std::uintptr_t call) { return call - sp() < kSwitchFrames; };
    // A longjmp may stay on its stack, and then the context is an old one.
    const bool is_arriving = place.has_switched && resumed.sp != 0 &&
                             (is_under(worker_.departure.sp.get()) || is_under(resumed.sp));
    Walk walked = leaf_only(place.pc);
    if (is_arriving && room_.frames.size() > 1) {
      walked = walk_as(task, registers_of(resumed), room_.frames.subspan(1));
      ++walked.depth;
    }
    return kept(task, walked);
  }

  // See Worker::Departure.
  [[nodiscard]] std::optional<Capture> still_leaving(const Task* current) const noexcept {
    const Task* left = worker_.departure.task.get();
    if (left == nullptr || left == current || worker_.departure.sp.get() - sp() >= kSwitchFrames) {
      return std::nullopt;
    }
    const bool has_ended = left->load(std::memory_order_acquire).state() == TaskState::kFree;
    if (has_ended || !left->holds(worker_.departure.sp.get())) {
      const bool has_arrived = current != nullptr && current->holds(sp());
      return has_arrived ? std::nullopt : std::optional(dropped(DropReason::kMidSwitch));
    }
    const Walk walked = walk_as(*left, stop_.registers, room_.frames);
    const Frame call = entry_frame(code_, registers_at_call().lookup_address());
    const auto frames = room_.frames.first(walked.depth);
    if (std::ranges::find(frames, call) != frames.end()) return kept(*left, walked);
    // The C library's longjmp describes the frame that it is going to.
    if (current == nullptr || !current->holds(sp())) return kept(*left, leaf_only(pc()));
    return std::nullopt;
  }

  [[nodiscard]] Registers registers_at_call() const noexcept {
    return registers_of({worker_.departure.pc.get() & processor::code_address_mask()});
  }

  // Switch code has registers of two tasks at once, so only a walk that it did not derail counts.
  [[nodiscard]] Capture between_halves(const Task& task) const noexcept {
    if (task.has(Task::kSharesStack) || worker_.copying.leaving.get() == task.id.get()) {
      // Another task's frames may be on their way in.
      return task.holds(sp()) ? kept(task, leaf_only(pc())) : dropped(DropReason::kMidSwitch);
    }
    Walk walked = walk_as(task, stop_.registers, room_.frames);
    if (walked.on_stack && !is_whole(walked)) {
      walked = walk_as(task, registers_of(task.registers.get()), room_.frames);
    }
    return is_on_stack_of(task, walked) && is_whole(walked) ? kept(task, walked)
                                                            : dropped(DropReason::kMidSwitch);
  }

  [[nodiscard]] Capture on_unknown_stack() const noexcept {
    const StackBounds anywhere{
        .range = {0, UINTPTR_MAX}, .alternate = stop_.alternate_stack, .estimated = true};
    const Walk walked = walk(code_, stop_.registers, anywhere,
                             StackMemory(own_memory(), room_.scratch), room_.frames);
    if (walked.depth == 0) return dropped(DropReason::kUnknownStack);
    Capture capture{DropReason::kNone, {}, walked, worker_.id(), worker_.turn()};
    capture.unfollowed = true;
    return capture;
  }

  const Worker& worker_;
  const WorkerStop& stop_;
  const CodeMap& code_;
  const CaptureRoom& room_;
};

}  // namespace

Capture capture_worker(const Worker& worker, const WorkerStop& stop, const CodeMap& code,
                       const CaptureRoom& room) noexcept {
  return Capturer(worker, stop, code, room).run();
}

Capture capture_task_only(const Worker& worker, LabelWords::Room& labels) noexcept {
  constexpr int kAttempts = 4;  // Each failure means that the worker switched meanwhile.
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const Task* task = worker.current.get();
    if (task == nullptr) return {DropReason::kUnknownStack, {}, {}, worker.id()};
    // Pairs with the releases in Worker::end_switch() and TaskTable::create().
    const StateWord word = task->load(std::memory_order_acquire);
    const std::uint64_t turn = worker.turn();
    Capture capture{DropReason::kNone, task->identity(), {}, worker.id(), turn};
    capture.in_callback = worker.is_between_polls();
    const auto size = worker.copy_labels(task, labels.data());
    if (task->is_unchanged(word) && size && worker.running() == task && worker.turn() == turn) {
      capture.labels = std::span(labels).first(*size);
      return capture;
    }
  }
  return {DropReason::kMidSwitch, {}, {}, worker.id()};
}

}  // namespace fiberscope
