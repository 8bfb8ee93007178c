#include "signals/task_walk.hpp"

#include "scheduler_hooks/found_stacks.hpp"
#include "scheduler_hooks/stack_lease.hpp"
#include "signals/handler.hpp"
#include "signals/shared_code_map.hpp"

namespace fiberscope {
namespace {

using Outcome = TaskLook::Outcome;

constexpr std::uintptr_t kMarkBytes = offsetof(StackMark, seal) + sizeof(StackMark::seal);

// Leaves the stack from `sp` up in `memory`, when it is small enough to be copied with the mark.
bool mark_is_intact(const Task& task, std::uintptr_t sp, StackMemory& memory, std::size_t room) {
  const std::uintptr_t mark = task.stack_high.get();
  const std::uintptr_t start = mark + kMarkBytes - sp <= room ? sp : mark;
  memory.restrict_to({start, mark + kMarkBytes});
  std::uintptr_t id = 0;
  std::uintptr_t seal = 0;
  return !adapters_stood_down.get() && memory.read(start, id) &&
         memory.read(mark + offsetof(StackMark, id), id) && TaskId{id} == task.id.get() &&
         memory.read(mark + offsetof(StackMark, seal), seal) &&
         seal == (mark ^ StackMark::kScramble);
}

// Nothing if the task moved on first.
std::optional<Walk> walk_leased(const Task& task, TaskWord word, const SavedContext& context,
                                const StackBounds& bounds, Sampling& sampling) {
  std::optional<Walk> walked;
  const bool finished = handler::revocably([&] {
    stack_lease.acquire(task);
    if (task.load(std::memory_order_seq_cst) != word) return;
    walked = walk(shared_code_map::current(), registers_of(context), bounds, StackMemory(),
                  sampling.frames);
  });
  stack_lease.release();
  return finished ? walked : std::nullopt;
}

// False if the task moved on first.
bool capture_stack(const Task& task, TaskWord word, StackMemory copy, Sampling& sampling,
                   TaskLook& look) {
  const SavedContext context = task.context.get();
  Capture& capture = look.capture;
  if (look.stale_sticky && sampling.settings.skip_stale_sticky) {
    capture.drop = DropReason::kStaleSticky;
  } else if (task.is_stackless()) {
    look.end = StackEnd::kNoContext;
  } else if (word.phase() == Phase::kNew) {
    sampling.frames[0] = entry_frame(shared_code_map::current(), context.pc);
    capture.walk.depth = context.pc != 0 ? 1 : 0;
  } else if (context.sp == 0) {
    capture.drop = look.stale_sticky ? DropReason::kStaleSticky : DropReason::kNoContext;
  } else {
    const StackBounds bounds = bounds_of(task.stack());
    const auto walked =
        task.found() || !sampling.handler_is_ours
            ? walk(shared_code_map::current(), registers_of(context), bounds, copy, sampling.frames)
            : walk_leased(task, word, context, bounds, sampling);
    if (!walked) return false;
    capture.walk = *walked;
    capture.measure_stack(task, context.sp);
    if (!walked->on_stack) capture.drop = DropReason::kUnknownStack;
  }
  return true;
}

TaskLook look_once(Task& task, Sampling& sampling) {
  TaskLook look;
  // Pairs with the releases in Worker::end_switch() and TaskTable::create().
  const TaskWord word = look.word = task.load(std::memory_order_acquire);
  if (word.phase() == Phase::kRunning) return look;
  StackMemory copy(sampling.scratch);
  if (word.phase() == Phase::kFree ||
      (task.found() &&
       !mark_is_intact(task, task.context.get().sp, copy, sampling.scratch.size()))) {
    look.outcome = TaskTable::watch(task, word) ? Outcome::kGone : Outcome::kRunning;
    return look;
  }
  look.capture.task = task.identity();
  // Its phase says that it is not running, so the worker that it is pinned to runs something else.
  look.stale_sticky = look.capture.task.sticky_worker != 0 && task.origin.get() != Origin::kThread;
  look.wait_reason = task.wait_reason.get();
  look.wait_object = task.wait_object.get();
  if (task.has(Task::kHasHolder)) look.holder = TaskTable::holder_of(task).get();
  look.resting_since = task.resting_since.get();
  if (const TaskNotes* notes = TaskTable::notes_of(task)) {
    // They change only while the task runs, which the second read of the word will tell.
    sampling.context[0] = 0;
    const std::size_t size = notes->copy_to(sampling.context.data(), nullptr).value_or(0);
    look.capture.context = std::span(sampling.context).first(size);
  }
  if (word.phase() != Phase::kParked) look.state = TaskState::kNew;

  // Setting the watch is also the second read of the word.
  if (!capture_stack(task, word, copy, sampling, look) || !TaskTable::watch(task, word)) {
    const bool same_task = task.load(std::memory_order_acquire).phase() != Phase::kFree &&
                           task.id.get() == look.capture.task.id;
    look.outcome = Outcome::kMoved;
    look.capture.drop = same_task ? DropReason::kResumedDuringWalk : DropReason::kTaskFinished;
    // What was read may be half of the slot's next occupant.
    look.capture.task = {};
    look.capture.context = {};
    return look;
  }
  look.outcome = Outcome::kSettled;
  if (look.state == TaskState::kParked && task.ready.get()) {
    look.state = TaskState::kReady;
    look.wait_reason = nullptr;
  }
  return look;
}

}  // namespace

TaskLook look_at_task(Task& task, Sampling& sampling) {
  TaskLook look = look_once(task, sampling);
  // This stack may stand for a long time, so it is worth a second try with fresh modules.
  if (look.capture.walk.met_unknown_code && sampling.recorder.learn_new_code()) {
    look = look_once(task, sampling);
  }
  return look;
}

bool has_lost_its_stack(const Task& task) {
  std::array<std::byte, kMarkBytes> scratch;
  StackMemory copy(scratch);
  return !mark_is_intact(task, task.stack_high.get(), copy, scratch.size());
}

}  // namespace fiberscope
