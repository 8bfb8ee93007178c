#include "signals/suspend_slot.hpp"

#include <cassert>

#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/spin.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

// Neither side ever sleeps for the other: a wake-up costs more than the walk that it would save.
// In a virtual machine, a signal takes up to 15 microseconds from the trigger to the handler.
constexpr std::chrono::microseconds kLongestAwait{20};
// Enough for a cold walk of a usual stack, and the most that a worker is ever held up.
constexpr std::chrono::microseconds kLongestHold{50};

}  // namespace

void SuspendSlot::request(int trigger, bool awaited, std::uint32_t max_depth) noexcept {
  assert(state_.load() == State::kIdle && max_depth <= frames_.size());
  trigger_.set(trigger);
  max_depth_.set(max_depth);
  state_.store(awaited ? State::kAwaited : State::kPending);
}

bool SuspendSlot::await(std::chrono::nanoseconds delay) noexcept {
  spin_until(delay + kLongestAwait, [&] { return state_.load() != State::kAwaited; });
  return is_held() || (!move(State::kAwaited, State::kPending) && is_held());
}

bool SuspendSlot::cancel() noexcept {
  return move(State::kPending, State::kIdle) || move(State::kAwaited, State::kIdle);
}

bool SuspendSlot::clear() noexcept {
  return cancel() || move(State::kDone, State::kIdle) || state_.load() == State::kIdle;
}

bool SuspendSlot::is_requested_by(int trigger) const noexcept {
  const State state = state_.load();
  return (state == State::kAwaited || state == State::kPending) && trigger_.get() == trigger;
}

// The stack may hold a sanitizer's poison.
FIBERSCOPE_ON_HOST_STACK void SuspendSlot::copy_innermost_frames(const Worker& worker) noexcept {
  const Task* task = worker.running();
  const Task* owner = task != nullptr ? &worker.stack_owner(*task) : nullptr;
  const std::uintptr_t sp = stop_.registers.sp();
  // Of an estimated stack, nothing is certain to be mapped.
  if (owner == nullptr || owner->has_estimated_stack() || !owner->holds(sp)) return;
  const std::uintptr_t low = sp - std::min(processor::kRedZone, sp - owner->stack().low);
  const std::size_t words =
      std::min(copy_.size(), (owner->stack_high.get() - low) / sizeof(std::uint64_t));
  using Unaligned [[gnu::aligned(1), gnu::may_alias]] = const volatile std::uint64_t;
  for (std::size_t word = 0; word < words; ++word) {
    copy_[word] = *reinterpret_cast<Unaligned*>(low + word * sizeof(std::uint64_t));
  }
  copy_low_.set(low);
  copy_size_.set(words * sizeof(std::uint64_t));
}

StackCopy SuspendSlot::innermost_frames() const noexcept {
  const std::uintptr_t low = copy_low_.get();
  prefetch_stack(reinterpret_cast<std::uintptr_t>(copy_.data()),
                 reinterpret_cast<std::uintptr_t>(copy_.data()) + copy_size_.get());
  return {{low, low + copy_size_.get()}, reinterpret_cast<const std::byte*>(copy_.data())};
}

bool SuspendSlot::arrive(const Worker& worker) noexcept {
  copy_size_.set(0);
  if (state_.load() == State::kAwaited) copy_innermost_frames(worker);
  if (!move(State::kAwaited, State::kHeld)) return move(State::kPending, State::kWalking);
  return !spin_until(kLongestHold, [&] { return !is_held(); }) &&
         move(State::kHeld, State::kWalking);
}

void SuspendSlot::walk_self(const Worker& worker, std::span<std::byte> scratch) noexcept {
  const shared_code_map::Pin pin;
  const auto frames = std::span(frames_).first(max_depth_.get());
  capture_ = capture_worker(worker, stop_, pin.map(), {frames, labels_, scratch});
  answered_at_ = Clock::now();
  state_.store(State::kDone);
}

}  // namespace fiberscope
