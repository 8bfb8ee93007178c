// One worker's half of the suspend handshake.
//
//   idle -> awaited -> held -> idle                 the listener walks the stopped worker
//              |         |
//              v         v  (the worker has waited long enough)
//   idle -> pending -> walking -> done -> idle      the worker walks itself
//
// The worker's handler calls answer(); the listener calls the rest. All but create() are
// async-signal-safe, and neither side waits past its deadline. A slot is never freed.
#pragma once

#include "recording/settings.hpp"
#include "signals/worker/capture.hpp"

namespace fiberscope {

class SuspendSlot {
 public:
  // Null if there is no memory.
  static SuspendSlot* create() noexcept;

  // Call these on an idle slot. A request that is not `awaited` is pending from the start.
  void request(bool awaited, std::uint32_t max_depth) noexcept;
  // Whether the worker stopped in time. If not, the request is now pending.
  [[nodiscard]] bool await() noexcept;
  // These two are for a held worker. False if it gave up first: then it walks itself instead.
  [[nodiscard]] bool still_held() const noexcept { return state_.load() == State::kHeld; }
  [[nodiscard]] bool release() noexcept { return move(State::kHeld, State::kIdle); }
  [[nodiscard]] const WorkerStop& stop() const noexcept { return stop_; }

  // False if the worker has begun to answer.
  [[nodiscard]] bool cancel() noexcept;
  // The worker's own walk, valid until finish(); null until it is done.
  [[nodiscard]] const Capture* answered() const noexcept {
    return state_.load() == State::kDone ? &capture_ : nullptr;
  }
  [[nodiscard]] std::span<const Frame> frames() const noexcept { return frames_; }
  void finish() noexcept { state_.store(State::kIdle); }
  // Drops what an earlier session or thread left. False while a handler is still walking.
  [[nodiscard]] bool clear() noexcept;
  static void reset_all_after_fork() noexcept;

  // Cycles that the last answer spent in the handler; each is handed out once.
  [[nodiscard]] std::uint64_t take_pause() noexcept {
    return pause_.exchange(0, std::memory_order_relaxed);
  }

  void answer(const Worker& worker, const ucontext_t& context) noexcept;

 private:
  enum class State : std::uint32_t { kIdle, kAwaited, kHeld, kPending, kWalking, kDone };

  bool move(State from, State to) noexcept { return state_.compare_exchange_strong(from, to); }
  bool hold() noexcept;
  static void walk_self(void* slot) noexcept;

  // Every transition is sequentially consistent; it publishes `stop_` or `capture_`.
  alignas(64) std::atomic<State> state_;
  Relaxed<std::uint32_t> max_depth_;
  WorkerStop stop_;
  std::atomic<std::uint64_t> pause_;
  Capture capture_;
  LabelWords::Room labels_;
  // The program's own alternate stack may be too small for a walk, so the handler moves here.
  alignas(16) std::array<std::byte, std::size_t{64} << 10> walk_stack_;
  std::array<Frame, kDeepestWalk> frames_;
};

}  // namespace fiberscope
