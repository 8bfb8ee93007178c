// All that one worker's signal handler shares with one recording. It is never freed.
//
// The handler calls the two members that begin with on_, and the listener the rest.
#pragma once

#include "signals/suspend_slot.hpp"
#include "signals/timer_queue.hpp"

namespace fiberscope {

class Mailbox {
 public:
  // Null if there is no memory.
  static Mailbox* create() noexcept;
  static void reset_all_after_fork() noexcept;

  SuspendSlot& slot() noexcept { return slot_; }
  TimerQueue& queue() noexcept { return queue_; }
  // Cycles that the worker last spent in the handler; each is handed out once.
  [[nodiscard]] std::uint64_t take_pause() noexcept {
    return pause_.exchange(0, std::memory_order_relaxed);
  }

  // Async-signal-safe.
  void on_trigger(int trigger, const Worker& worker, const ucontext_t& context) noexcept;
  void on_timer(const Worker& worker, const ucontext_t& context) noexcept;

 private:
  template <typename Walk>
  void on_walk_stack(Walk walk) noexcept;

  SuspendSlot slot_;
  std::atomic<std::uint64_t> pause_;
  WorkerStop timer_stop_;
  // The program's own alternate stack may be too small for a walk, so the handler moves here.
  alignas(16) std::array<std::byte, std::size_t{64} << 10> walk_stack_;
  TimerQueue queue_;
};

}  // namespace fiberscope
