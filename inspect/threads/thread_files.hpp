// What /proc says of one thread of another process. Reading it does not disturb the thread.
#pragma once

#include "../target/process.hpp"

namespace fiberscope::inspect {

class ThreadFiles {
 public:
  ThreadFiles(const LiveProcess& process, pid_t tid);

  // The kernel's totals. They are exact while the thread sleeps, and otherwise up to a tick old.
  struct Times {
    std::uint64_t cpu_ns = 0;
    std::uint64_t queued_ns = 0;  // Waiting for a core.
    std::uint64_t timeslices = 0;
    bool operator==(const Times&) const = default;
  };
  // Nothing once the thread has ended. Zeros if the kernel keeps no such totals.
  [[nodiscard]] std::optional<Times> times() const;

  enum class Doing : std::uint8_t { kRunning, kAsleep, kGone };
  // If it is asleep or stopped, sets the pc, the stack pointer and a call's first arguments.
  Doing doing(Registers& registers) const;

  // Whether the last processor time that it was billed was the kernel's alone. It is then likely to
  // be in a long call, which a stop would cut short.
  [[nodiscard]] bool seems_busy_in_kernel() const;

  // With no registers.
  [[nodiscard]] ThreadState state() const;
  // The process that traces it, or zero.
  [[nodiscard]] pid_t tracer() const;

 private:
  const LiveProcess& process_;
  pid_t tid_;
  std::string folder_;
  Descriptor syscall_;
  Descriptor schedstat_;
  mutable std::uint64_t user_ticks_ = 0;
  mutable std::uint64_t system_ticks_ = 0;
  mutable bool is_busy_in_kernel_ = false;
};

}  // namespace fiberscope::inspect
