// Walks the stacks of a live process's threads.
#pragma once

#include "../parked/parked_tasks.hpp"
#include "perf_stacks.hpp"
#include "thread_files.hpp"

namespace fiberscope::inspect {

class ThreadWalker {
 public:
  // It is of no use once the modules have changed.
  explicit ThreadWalker(const Modules& modules) : walker_(modules), calls_(modules) {}

  WalkedThread walk_running(const RunningStack& sample);
  // Nothing unless the thread slept throughout. `registers` are from ThreadFiles::doing(), and
  // `times` from before that.
  std::optional<WalkedThread> walk_asleep(const ThreadFiles& files, const ThreadFiles::Times& times,
                                          const Registers& registers);
  bool take_unknown_code() { return walker_.take_unknown_code(); }

 private:
  StackWalker walker_;
  Calls calls_;
};

struct AllThreads {
  std::vector<ThreadState> threads;  // One that could not be caught has no registers.
  std::vector<WalkedThread> walks;
  std::vector<ThreadFiles::Times> times;  // Of those that were asleep.
  std::chrono::nanoseconds longest_hold{};
  std::string refusal;  // Why some could not be caught, if that is known.
};

// One stack of each thread. Only a thread that keeps running is stopped, and only if perf events
// are forbidden.
AllThreads walk_all_threads(const LiveProcess& process, const Modules& modules);

}  // namespace fiberscope::inspect
