// Stops one running thread of another process for as long as it takes to copy its registers and the
// top of its stack. It is for systems that forbid perf events.
//
// No signal is sent, so the thread goes on by itself if this process is killed at any moment. A
// call that the stop interrupts is made to begin again, where the processor allows that.
#pragma once

#include "../target/process.hpp"
#include "perf_stacks.hpp"
#include "thread_files.hpp"

namespace fiberscope::inspect {

struct PtraceStop {
  enum Outcome : std::uint8_t { kTaken, kMissed, kRefused };
  Outcome outcome = kMissed;
  std::chrono::nanoseconds held{};  // At most.
};

// `take` is called after the thread has been let go. A thread that has fallen asleep, or is busy in
// the kernel, is left alone.
PtraceStop stop_and_copy(const LiveProcess& process, pid_t tid, const ThreadFiles& files,
                         const TakeStack& take);

// Why a stop was refused, with the remedy.
std::string explain_refusal(pid_t pid, const ThreadFiles& files);

}  // namespace fiberscope::inspect
