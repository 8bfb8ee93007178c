// The suspend handshake between the listener and one worker.
//
//   idle -> awaited -> held -> idle                 the listener walks the stopped worker
//              |         |
//              v         v  (the worker has waited long enough)
//   idle -> pending -> walking -> done -> idle      the worker walks itself
//
// All of it is async-signal-safe, and neither side waits past its deadline. All zero is an idle
// slot.
#pragma once

#include "recording/settings.hpp"
#include "signals/stack_copy.hpp"
#include "signals/worker/capture.hpp"

namespace fiberscope {

class SuspendSlot {
 public:
  // The listener's side.

  // Call it on an idle slot. A request that is not `awaited` is pending from the start. Only the
  // signal of the perf event with descriptor `trigger` answers it: another recording has its own.
  void request(int trigger, bool awaited, std::uint32_t max_depth) noexcept;
  // Whether the worker stopped soon after the trigger's delay. If not, the request is now pending.
  [[nodiscard]] bool await(std::chrono::nanoseconds delay) noexcept;
  // For a held worker. False if it gave up first: then it walks itself instead.
  [[nodiscard]] bool release() noexcept { return move(State::kHeld, State::kIdle); }
  // What a held worker has copied of its stack, which spares both sides a system call.
  [[nodiscard]] StackCopy innermost_frames() const noexcept;
  // False if the worker has begun to answer.
  [[nodiscard]] bool cancel() noexcept;
  // The worker's own walk, valid until finish(); null until it is done.
  [[nodiscard]] const Capture* answered() const noexcept {
    return state_.load() == State::kDone ? &capture_ : nullptr;
  }
  [[nodiscard]] std::span<const Frame> frames() const noexcept { return frames_; }
  [[nodiscard]] Clock::time_point answered_at() const noexcept { return answered_at_; }
  void finish() noexcept { state_.store(State::kIdle); }
  // Drops what an earlier session or thread left. False while a handler is still walking.
  [[nodiscard]] bool clear() noexcept;

  // The handler fills this in before arrive(). The listener reads it while the worker is held.
  [[nodiscard]] WorkerStop& stop() noexcept { return stop_; }

  // The side of the worker's handler.

  [[nodiscard]] bool is_requested_by(int trigger) const noexcept;
  // Waits while the listener walks. True if the worker must call walk_self() instead.
  [[nodiscard]] bool arrive(const Worker& worker) noexcept;
  void walk_self(const Worker& worker, std::span<std::byte> scratch) noexcept;

 private:
  enum class State : std::uint32_t { kIdle, kAwaited, kHeld, kPending, kWalking, kDone };

  bool move(State from, State to) noexcept { return state_.compare_exchange_strong(from, to); }
  void copy_innermost_frames(const Worker& worker) noexcept;
  [[nodiscard]] bool is_held() const noexcept { return state_.load() == State::kHeld; }

  // Every transition is sequentially consistent; it publishes `stop_` or `capture_`.
  alignas(64) std::atomic<State> state_;
  Relaxed<int> trigger_;
  Relaxed<std::uint32_t> max_depth_;
  WorkerStop stop_;
  Relaxed<std::uintptr_t> copy_low_;
  Relaxed<std::size_t> copy_size_;
  std::array<std::uint64_t, StackCopy::kMostBytes / sizeof(std::uint64_t)> copy_;
  Capture capture_;
  Clock::time_point answered_at_;
  LabelWords::Room labels_;
  std::array<Frame, kDeepestWalk> frames_;
};

}  // namespace fiberscope
