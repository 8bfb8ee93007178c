// The stacks that a worker has taken of itself when its CPU timer fired, on their way to the
// listener. They wait here, so that a late listener loses none.
//
// The worker's handler calls push(), and the listener the rest. All is async-signal-safe, and
// nobody waits. All zero is an empty queue.
#pragma once

#include "recording/settings.hpp"
#include "signals/worker/capture.hpp"

namespace fiberscope {

class TimerQueue {
 public:
  struct Entry {
    Capture capture;
    std::span<const Frame> frames;
    Clock::time_point time;
    std::uint64_t cpu_ns;
    bool was_in_kernel;  // The tick found the thread in a system call or a fault.
    LabelWords::Room labels;
  };

  // Before the timer starts.
  void open(clockid_t cpu_clock, std::uint32_t max_depth) noexcept;
  [[nodiscard]] std::size_t pushed() const noexcept { return pushed_.load(); }
  // What the thread has spent in user mode since open() or the last push(), in whole ticks.
  [[nodiscard]] std::chrono::nanoseconds user_time_unseen(clockid_t cpu_clock) const noexcept;
  [[nodiscard]] std::size_t size() const noexcept { return pushed_.load() - popped_.load(); }
  // The oldest is at zero.
  [[nodiscard]] const Entry& at(std::size_t index) const noexcept {
    return entries_[(popped_.load() + index) % kEntries];
  }
  void pop() noexcept { popped_.fetch_add(1); }
  void clear() noexcept { popped_.store(pushed_.load()); }

  // It needs the stack that a walk does. A stack that finds no room is not taken.
  void push(const Worker& worker, const WorkerStop& stop, std::span<std::byte> scratch) noexcept;

 private:
  // A quarter of a second of running, on a kernel with 250 ticks a second. Fewer fit if stacks may
  // be deeper than usual.
  static constexpr std::size_t kEntries = 64;

  bool was_in_kernel(const Worker& worker, const WorkerStop& stop) noexcept;

  // Sequentially consistent. Each hands entries over to the other side.
  std::atomic<std::size_t> pushed_;
  std::atomic<std::size_t> popped_;
  Relaxed<std::uint32_t> max_depth_;
  Relaxed<std::uint64_t> user_ns_;  // The thread's user time at the last tick that was looked at.
  std::size_t frames_used_;         // By the entries since the queue was last empty.
  std::array<Entry, kEntries> entries_;
  std::array<Frame, kDeepestWalk> frames_;
};

}  // namespace fiberscope
