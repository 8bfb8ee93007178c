// Finds the parked tasks of a program that knows nothing of fiberscope.
//
// Each stack has at most one, but may hold the stale contexts of many earlier waits and of earlier
// tasks. The context that is best supported stands for the stack, and the stack is then dropped if
// a thread runs on it, if its root is not one, or if its task has finished.
#pragma once

#include "context_scan.hpp"
#include "lock_waits.hpp"
#include "verdicts.hpp"

namespace fiberscope::inspect {

// A thread at one moment, with its stack if it has registers.
struct WalkedThread {
  Stack stack;
  std::uint64_t root_sp = 0;
};

struct ParkedTask {
  std::uint64_t root_sp = 0;  // Or its stack pointer, if the walk found no root.
  StackSet::Index stack = 0;
  bool in_doubt = false;
  bool has_moved = false;  // It ran while it was being read, so the stack is not to be believed.
  LockWait wait;           // Its holder indexes the tasks, and after them the moment's threads.
};

struct ParkedTasks {
  StackSet stacks;
  std::vector<ParkedTask> tasks;  // By address.
  // Where each thread's stack began at that moment, for a holder that was running.
  std::vector<std::pair<Root, std::uint64_t>> thread_roots;
  // Those that had parked a task, and those whose tasks cannot be found, with the reason.
  std::vector<SwitchRoutine> routines;
  bool were_switching = false;  // Some ran during the search, so others may have been missed.
  bool copies_stacks = false;   // None was found, and some runtime moves its stacks away.

  [[nodiscard]] std::pair<Root, std::uint64_t> root_of_holder(std::uint32_t index) const {
    if (index >= tasks.size()) return thread_roots.at(index - tasks.size());
    return {stacks[tasks[index].stack].root, tasks[index].root_sp};
  }
};

// What has been learnt of the target's code. It is of no use once the modules have changed.
struct CodeKnowledge {
  explicit CodeKnowledge(const Modules& of) : modules(of) {}

  const Modules& modules;
  Calls calls{modules};
  Routines routines{modules, calls};
  Verdicts verdicts{modules, calls, routines};
};

struct Moment {
  std::span<const ThreadState> threads;
  std::span<const WalkedThread> walks;  // In the same order.
  // With either, a pointer to a task may be missed.
  bool is_running = false;
  bool lacks_memory = false;
};

ParkedTasks find_parked_tasks(CodeKnowledge& code, const Moment& moment,
                              const std::function<bool()>& is_cancelled);

}  // namespace fiberscope::inspect
