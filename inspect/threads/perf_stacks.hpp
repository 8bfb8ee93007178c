// Samples of one running thread of another process, from a perf event. The kernel copies the
// registers and the top of the stack in a timer's interrupt, so the thread is never stopped, and no
// call of its is cut short.
#pragma once

#include <chrono>

#include "../program/stack_walker.hpp"

namespace fiberscope::inspect {

// A running thread, as it was at one moment.
struct RunningStack {
  std::chrono::steady_clock::time_point time;
  Registers registers;
  MemoryCopy memory;
};
using TakeStack = std::function<void(const RunningStack&)>;

class PerfStacks {
 public:
  struct Options {
    std::chrono::nanoseconds period;  // Of the thread's processor time.
    std::uint32_t stack_bytes;
    std::size_t ring_bytes;  // A power of two. Less is taken if that much may not be locked.
    bool once;
  };
  // Null if the system does not allow it.
  static std::unique_ptr<PerfStacks> open(pid_t tid, const Options& options);
  PerfStacks(const PerfStacks&) = delete;
  PerfStacks& operator=(const PerfStacks&) = delete;
  ~PerfStacks();

  // Shows the samples that have come since the last call.
  void drain(const TakeStack& take);
  // If not, a tick that falls in a system call gives no sample.
  [[nodiscard]] bool sees_kernel_time() const { return sees_kernel_time_; }

 private:
  PerfStacks() = default;

  Descriptor event_;
  std::span<std::byte> mapping_;  // A page of control words, and then the ring.
  bool sees_kernel_time_ = true;
};

}  // namespace fiberscope::inspect
