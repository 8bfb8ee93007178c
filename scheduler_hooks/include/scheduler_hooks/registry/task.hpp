// One task's record. Records are reused but never freed, so a stale pointer to one is safe to read.
//
// Only whoever runs, creates or ends the task changes its state. The state word is a sequence lock:
// the listener reads it, then the other fields and the stack, and discards it all if it has moved.
#pragma once

#include <limits>

#include "base/sequence_lock.hpp"
#include "scheduler_hooks/registry/saved_registers.hpp"
#include "scheduler_hooks/registry/short_name.hpp"

namespace fiberscope {

enum class WorkerId : std::uint32_t;
enum class TaskId : std::uint64_t;

enum class TaskState : std::uint8_t {
  kFree,
  kNew,      // Never entered. The saved pc is its entry function.
  kPrimed,   // Entered by its runtime only to set it up; its own code has not begun.
  kRunning,  // Some worker's current task, up to the second half of the switch that leaves it.
  kParked,
};

// A state in the low three bits, and above them a count of the changes of state.
class StateWord {
 public:
  StateWord() = default;
  explicit constexpr StateWord(std::uint64_t bits) noexcept : bits_(bits) {}

  [[nodiscard]] std::uint64_t bits() const noexcept { return bits_; }
  [[nodiscard]] TaskState state() const noexcept { return static_cast<TaskState>(bits_ & 7U); }
  [[nodiscard]] StateWord then(TaskState state) const noexcept {
    return StateWord(((bits_ | 7U) + 1) | static_cast<std::uint64_t>(state));
  }
  bool operator==(const StateWord&) const = default;

 private:
  std::uint64_t bits_ = 0;
};

enum class Origin : std::uint8_t {
  kHooks,
  kThread,  // A worker's own stack.
  // An adapter saw it being made. Its stack may be freed or reused unannounced.
  kFound,
  kFoundManaged,  // The same, but Boost.Context owns it and shows when it ends.
  // A switch was seen to enter its stack. Where that ends is an estimate, and it carries no mark.
  kFollowed,
  kCopied,  // It runs on another task's stack, and has a record only meanwhile.
};

// An index of `bits` bits for a table that is keyed by addresses.
constexpr std::size_t hash_address(std::uintptr_t address, unsigned bits) noexcept {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return address * kGoldenRatio >> (64 - bits);
}

struct TaskIdentity {
  TaskId id{};
  std::uintptr_t pointer = 0;
  std::uint32_t sticky_worker = 0;  // The worker's id plus one; zero if not sticky.
  Origin origin = Origin::kHooks;
  ShortName name;
  TaskId parent{};
  bool renamed = false;  // Or pinned, since it was made.
};

struct TaskStack {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;
  std::uintptr_t entry_sp = std::numeric_limits<std::uintptr_t>::max();
};

struct alignas(64) Task {
  static constexpr std::uint8_t kRenamed = 1;
  static constexpr std::uint8_t kHasHolder = 2;     // It is in TaskTable::holder_of().
  static constexpr std::uint8_t kHasNotes = 4;      // They are in TaskTable::notes_of().
  static constexpr std::uint8_t kInLog = 8;         // An event names it, so its end is logged too.
  static constexpr std::uint8_t kSharesStack = 16;  // See shared_stacks.hpp.
  // While it is parked, its context cannot be trusted: it may have run or been overwritten unseen.
  static constexpr std::uint8_t kFramesUnknown = 32;
  // The trace has seen its first switch, and its second. With the latter it takes no more stacks,
  // so that is also set at once in a task whose kind is not looked for.
  static constexpr std::uint8_t kSwitchedOnce = 64;
  static constexpr std::uint8_t kSwitchedTwice = 128;

  // A followed task's stack_high lies this far above the stack pointer that it began with, because
  // its outermost frame may take a return address or two from there.
  static constexpr std::uintptr_t kTopMargin = 16;
  static constexpr std::uintptr_t kLargestStack = std::uintptr_t{1} << 30;  // Of a found task.

  // A switch touches only this first cache line.
  SequenceLock<std::uint64_t> state_word{};
  SharedRegisters registers;  // Where it goes on when it is resumed.
  Relaxed<const char*> wait_reason;
  Relaxed<std::uintptr_t> wait_object;
  Relaxed<std::uintptr_t> stack_high;
  Relaxed<std::uint32_t> resting_since;  // TaskTable::coarse_time() when it last stopped running.
  Relaxed<bool> ready;
  Relaxed<bool> watched;  // The listener wants to hear of the next change.
  Relaxed<Origin> origin;
  std::atomic<std::uint8_t> flags{};

  Relaxed<std::uint32_t> stack_size;
  Relaxed<std::uint32_t> parent_distance;  // Its id less its parent's; zero if there is none.
  Relaxed<TaskId> id;
  Relaxed<std::uintptr_t> pointer;
  Relaxed<std::uint32_t> entry_depth;  // stack_high minus the entry function's sp; zero if unknown.
  Relaxed<std::uint32_t> sticky_worker;
  SharedName name;

  [[nodiscard]] StateWord load(std::memory_order order) const noexcept {
    return StateWord(state_word.load(order));
  }
  // Whether all that has been read of the task since `seen` was loaded belongs together.
  [[nodiscard]] bool is_unchanged(StateWord seen) const noexcept {
    return state_word.is_unchanged(seen.bits());
  }
  [[nodiscard]] bool has(std::uint8_t flag) const noexcept {
    return (flags.load(std::memory_order_acquire) & flag) != 0;
  }
  [[nodiscard]] bool found() const noexcept { return origin.get() >= Origin::kFound; }
  [[nodiscard]] bool has_estimated_stack() const noexcept {
    return origin.get() >= Origin::kFollowed;
  }
  [[nodiscard]] bool has_mark() const noexcept { return found() && !has_estimated_stack(); }
  // Whether the record still holds that task.
  [[nodiscard]] bool is(TaskId task) const noexcept {
    return id.get() == task && load(std::memory_order_relaxed).state() != TaskState::kFree;
  }
  // A language runtime's task, which runs on its worker's stack.
  [[nodiscard]] bool is_stackless() const noexcept {
    return stack_size.get() == 0 && origin.get() == Origin::kHooks;
  }
  [[nodiscard]] bool holds(std::uintptr_t sp) const noexcept {
    return stack_high.get() - sp <= stack_size.get();
  }
  [[nodiscard]] TaskIdentity identity() const noexcept {
    const auto own = static_cast<std::uint64_t>(id.get());
    const std::uint32_t distance = parent_distance.get();
    return {TaskId{own},  pointer.get(), sticky_worker.get(),
            origin.get(), name.get(),    TaskId{distance != 0 ? own - distance : 0},
            has(kRenamed)};
  }
  [[nodiscard]] TaskStack stack() const noexcept {
    TaskStack stack{.high = stack_high.get()};
    stack.low = stack.high - stack_size.get();
    if (const std::uint32_t depth = entry_depth.get(); depth != 0) {
      stack.entry_sp = stack.high - depth;
      // Above it lies the adapter's own entry code, which is no part of the program's stack.
      if (has_mark()) stack.high = stack.entry_sp + 1;
    }
    return stack;
  }
  // For a stack pointer that is known to be on the task's stack.
  void extend_down_to(std::uintptr_t sp) noexcept {
    const std::uintptr_t size = stack_high.get() - sp;
    if (has_estimated_stack() && size > stack_size.get() && size <= kLargestStack) {
      stack_size.set(static_cast<std::uint32_t>(size));
    }
  }
  void set_entry_sp(std::uintptr_t sp) noexcept {
    if (holds(sp)) entry_depth.set(static_cast<std::uint32_t>(stack_high.get() - sp));
  }
};
static_assert(sizeof(Task) == 128);

}  // namespace fiberscope
