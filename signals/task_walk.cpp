#include "signals/task_walk.hpp"

#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/spin.hpp"
#include "stackwalk/processor.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

using Outcome = TaskLook::Outcome;

// Leaves the stack from `sp` up in `memory`, when it is small enough to be copied with the mark.
bool mark_is_intact(const Task& task, std::uintptr_t sp, StackMemory& memory, std::size_t room) {
  const std::uintptr_t mark = task.stack_high.get();
  const std::uintptr_t start = mark + kMarkBytes - sp <= room ? sp : mark;
  memory.restrict_to({start, mark + kMarkBytes});
  std::uintptr_t found = 0;
  return memory.read(start, found) &&
         carries_its_mark(task, [&](std::uintptr_t address, std::uint64_t word) {
           return memory.read(address, found) && found == word;
         });
}

// For a task that takes turns with others on one stack. Nothing if it moved on first.
std::optional<Walk> walk_shared(const Task& task, StateWord word, Sampling& sampling) {
  using Place = shared_stacks::Frames::Place;
  const shared_stacks::Frames frames = shared_stacks::frames_of(task, word);
  if (frames.place == Place::kMoving) return std::nullopt;
  if (frames.place == Place::kNowhere) return Walk{.on_stack = true};
  StackBounds bounds = bounds_of(task);
  if (frames.place == Place::kInCopy && frames.high < bounds.entry_sp) {
    // The copy is of the innermost frames only, and its end must not pass for the root.
    bounds.range.high = std::min(bounds.range.high, frames.high);
    bounds.estimated = false;
  }
  return walk(shared_code_map::current(), registers_of(task.registers.get()), bounds,
              StackMemory(own_memory(), sampling.scratch, frames.shift), sampling.frames);
}

// Whether the memory of a followed task's stack has been unmapped, cleared or put to another use.
// Further out, a word that is no return address is more likely a flaw of unwind information.
bool is_overwritten(const Task& task, const Walk& walked) {
  constexpr std::size_t kFirstFrames = 4;
  constexpr std::uintptr_t kPlantedWords = 128;
  // A walk that cannot read at all also ends at the entry, if that is close.
  const bool is_whole = walked.root == RootFound::kEntry && walked.depth > 1;
  if (is_whole || walked.depth > kFirstFrames) return false;
  const auto below = safe_read<std::uintptr_t>(task.registers.get().sp - sizeof(std::uintptr_t));
  // A call of the switch left its return address there, and other memory has taken its place. A
  // switch that is inlined makes no call.
  const bool ends_in_data = walked.end == WalkEnd::kRoot && walked.root == RootFound::kLikely;
  const std::uintptr_t pc = task.registers.get().pc;
  if (processor::kCallPushesReturnAddress && walked.depth == 1 &&
      (below == 0U || (ends_in_data && below != pc)) &&
      shared_code_map::current().follows_call(pc)) {
    return true;
  }
  if (walked.end == WalkEnd::kRoot && walked.root < RootFound::kDeclared) {
    return walked.root_sp + kPlantedWords <= task.stack().entry_sp;
  }
  return !below;
}

// Nothing announces the end of such a task, and one that has finished looks parked.
std::optional<TaskLook::Suspicion> suspect(const Task& task, const Walk& walked) {
  // The way out of a runtime takes a few frames, even when it is not optimised.
  constexpr std::size_t kDeepestExit = 16;
  if (walked.depth > kDeepestExit || walked.end > WalkEnd::kFramePointer) return std::nullopt;
  if (task.origin.get() == Origin::kFollowed) {
    // One that left by a longjmp may be resumed elsewhere than where it left.
    if (TaskTable::parking_of(task).get().sp == 0) return std::nullopt;
    return TaskLook::Suspicion{walked.returns_to, 0};
  }
  if (task.origin.get() != Origin::kFound) return std::nullopt;
  const auto mark = safe_read<StackMark>(task.stack_high.get());
  const bool can_return = mark && mark->can_return;
  return TaskLook::Suspicion{0, can_return ? reinterpret_cast<std::uintptr_t>(mark->entry) : 0};
}

enum class Captured : std::uint8_t { kYes, kMoved, kOverwritten };

Captured capture_stack(const Task& task, StateWord word, StackMemory copy, Sampling& sampling,
                       TaskLook& look) {
  const SavedRegisters context = task.registers.get();
  Capture& capture = look.capture;
  if (look.stale_sticky && sampling.settings.skip_stale_sticky) {
    capture.drop = DropReason::kStaleSticky;
  } else if (task.is_stackless() || task.has(Task::kFramesUnknown)) {
    look.end = StackEnd::kNoContext;
  } else if (word.state() == TaskState::kNew) {
    sampling.frames[0] = entry_frame(shared_code_map::current(), context.pc);
    capture.walk.depth = context.pc != 0 ? 1 : 0;
  } else if (context.sp == 0) {
    capture.drop = look.stale_sticky ? DropReason::kStaleSticky : DropReason::kNoContext;
  } else {
    const StackBounds bounds = bounds_of(task);
    const bool shared = task.has(Task::kSharesStack);
    const auto walked = shared ? walk_shared(task, word, sampling)
                               : walk(shared_code_map::current(), registers_of(context), bounds,
                                      copy, sampling.frames);
    if (!walked) return Captured::kMoved;
    if (task.has_estimated_stack() && !shared && is_overwritten(task, *walked)) {
      return Captured::kOverwritten;
    }
    if (shared && walked->depth == 0) look.end = StackEnd::kNoContext;
    if (walked->depth != 0) look.suspicion = suspect(task, *walked);
    // Its entry function made a tail call of the switch, and left only the adapter's frame.
    if (look.suspicion && look.suspicion->entry != 0 && walked->depth == 1 &&
        context.sp > task.stack().entry_sp) {
      sampling.frames[0] = entry_frame(shared_code_map::current(), look.suspicion->entry);
    }
    capture.walk = *walked;
    capture.measure_stack(task, context.sp);
    if (!walked->on_stack) capture.drop = DropReason::kUnknownStack;
  }
  return Captured::kYes;
}

// As far as that is known without a walk.
bool has_ended_unannounced(const Task& task, std::uintptr_t sp, StackMemory& copy,
                           std::size_t room) {
  if (!task.found()) return false;
  // The record of a task whose stack is copied stands for it only while it runs.
  if (adapters_stood_down.get() || task.origin.get() == Origin::kCopied) return true;
  return task.has_mark() && !task.has(Task::kSharesStack) && !mark_is_intact(task, sp, copy, room);
}

TaskLook look_once(Task& task, const StackCopies::Copy* ahead, Sampling& sampling) {
  TaskLook look;
  // Pairs with the releases in Worker::end_switch() and TaskTable::create().
  const StateWord word = look.word = task.load(std::memory_order_acquire);
  if (word.state() == TaskState::kRunning) return look;
  StackMemory copy(ahead != nullptr && ahead->word == word ? ahead->memory : own_memory(),
                   sampling.scratch);
  const auto gone = [&] {
    return TaskLook{TaskTable::watch(task, word) ? Outcome::kGone : Outcome::kRunning, word};
  };
  if (word.state() == TaskState::kFree ||
      has_ended_unannounced(task, task.registers.get().sp, copy, sampling.scratch.size())) {
    return gone();
  }
  look.capture.task = task.identity();
  // Its state says that it is not running, so the worker that it is pinned to runs something else.
  look.stale_sticky = look.capture.task.sticky_worker != 0 && task.origin.get() != Origin::kThread;
  look.wait_reason = task.wait_reason.get();
  look.wait_object = task.wait_object.get();
  if (task.has(Task::kHasHolder)) look.holder = TaskTable::holder_of(task).get();
  look.resting_since = task.resting_since.get();
  if (const TaskNotes* notes = TaskTable::notes_of(task)) {
    // They change only while the task runs, which the second read of its state word will tell.
    sampling.labels[0] = 0;
    const std::size_t size = notes->copy_to(sampling.labels.data(), nullptr).value_or(0);
    look.capture.labels = std::span(sampling.labels).first(size);
  }
  if (word.state() != TaskState::kParked) look.state = SampleState::kNew;

  const Captured captured = capture_stack(task, word, copy, sampling, look);
  if (captured == Captured::kOverwritten) return gone();
  // Setting the watch is also the second read of the state word.
  if (captured == Captured::kMoved || !TaskTable::watch(task, word)) {
    const bool same_task = task.load(std::memory_order_acquire).state() != TaskState::kFree &&
                           task.id.get() == look.capture.task.id;
    look.outcome = Outcome::kMoved;
    look.capture.drop = same_task ? DropReason::kResumedDuringWalk : DropReason::kTaskFinished;
    // What was read may be half of the slot's next occupant.
    look.capture.task = {};
    look.capture.labels = {};
    look.suspicion.reset();
    return look;
  }
  look.outcome = Outcome::kSettled;
  if (look.state == SampleState::kParked && task.ready.get()) {
    look.state = SampleState::kReady;
    look.wait_reason = nullptr;
  }
  return look;
}

}  // namespace

TaskLook look_at_task(Task& task, const StackCopies::Copy& ahead, bool was_resting,
                      Sampling& sampling) {
  TaskLook look = look_once(task, &ahead, sampling);
  // This stack may stand for a long time, so it is worth a second try with fresh modules.
  if (look.capture.walk.met_unknown_code && sampling.recorder.learn_new_code()) {
    look = look_once(task, nullptr, sampling);
  }
  const auto has_woken = [](const TaskLook& one) {
    return one.outcome == Outcome::kRunning || one.capture.drop == DropReason::kResumedDuringWalk;
  };
  const bool counts = was_resting || look.outcome == Outcome::kMoved;
  // A task that switches quickly is soon parked again.
  constexpr int kAttempts = 8;
  constexpr std::chrono::microseconds kLongestTurn{10};
  for (int attempt = 0; counts && attempt < kAttempts && has_woken(look); ++attempt) {
    const auto has_left = [&] {
      return task.load(std::memory_order_relaxed).state() != TaskState::kRunning;
    };
    if (!spin_until(kLongestTurn, has_left)) break;
    look = look_once(task, nullptr, sampling);
  }
  // A record that is not free may be that of a task which ended long ago, unannounced.
  const bool has_ended = look.outcome == Outcome::kGone && look.word.state() == TaskState::kFree;
  if (counts && (look.outcome == Outcome::kRunning || has_ended)) {
    look.capture = {.drop = has_ended ? DropReason::kTaskFinished : DropReason::kResumedDuringWalk};
    look.outcome = Outcome::kMoved;
  }
  return look;
}

bool has_lost_its_stack(const Task& task) {
  std::array<std::byte, 1024> scratch;
  StackMemory copy(own_memory(), scratch);
  if (has_ended_unannounced(task, task.stack_high.get(), copy, scratch.size())) return true;
  const SavedRegisters context = task.registers.get();
  if (!task.has_estimated_stack() || task.has(Task::kSharesStack) || context.sp == 0) return false;
  std::array<Frame, 8> frames;
  return is_overwritten(
      task, walk(shared_code_map::current(), registers_of(context), bounds_of(task), copy, frames));
}

}  // namespace fiberscope
