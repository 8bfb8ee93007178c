// A timer on one thread's processor time, whose signal makes the thread walk its own stack. Runs on
// the listener; the thread's side is in timer_queue.hpp.
//
// The kernel looks at such timers only on its own tick, and raises the signal on the thread's way
// back to user mode. So it cuts no system call short, and time in the kernel is sampled as fairly
// as any other, but at most CONFIG_HZ times a second.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <ctime>

#include "signals/timer_queue.hpp"

namespace fiberscope {

// The time between two of the kernel's ticks.
std::chrono::nanoseconds kernel_tick() noexcept;

class CpuTimer {
 public:
  CpuTimer(pid_t tid, clockid_t cpu_clock, std::size_t recording_slot, TimerQueue& queue)
      : tid_(tid), cpu_clock_(cpu_clock), recording_slot_(recording_slot), queue_(queue) {}
  CpuTimer(const CpuTimer&) = delete;
  CpuTimer& operator=(const CpuTimer&) = delete;
  ~CpuTimer();

  [[nodiscard]] bool is_running() const { return is_running_; }
  // Since it was last started.
  [[nodiscard]] bool has_fired() const { return queue_.pushed() != pushed_at_start_; }
  // It fires on the first kernel tick that finds the thread on a core, and then every `interval`.
  // False if the kernel has no timer to give, as at RLIMIT_SIGPENDING.
  bool start(std::chrono::nanoseconds interval, std::uint32_t max_depth);
  void stop();

 private:
  pid_t tid_;
  clockid_t cpu_clock_;
  std::size_t recording_slot_;
  TimerQueue& queue_;
  std::size_t pushed_at_start_ = 0;
  int id_ = -1;
  bool is_running_ = false;
};

}  // namespace fiberscope
