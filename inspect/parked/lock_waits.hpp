// What the target's tasks and threads wait for, and who holds it, as far as its memory says.
#pragma once

#include "../program/stack_set.hpp"
#include "recording/events.hpp"

namespace fiberscope::inspect {

struct StackOwner {
  std::uint64_t top = 0;
  std::uint64_t sp = 0;  // Zero if it is running, or has moved.
  StackSet::Index stack = 0;
  bool is_thread = false;
};

struct LockWait {
  std::uint64_t object = 0;  // Zero if it is in no queue.
  FoundWait found = FoundWait::kNone;
  std::optional<std::uint32_t> holder;  // An index of the tasks.
};

// One for each of `tasks`. In a program that has run meanwhile, whatever could be part of a cycle
// is read several times, and has a holder only if that stays the same.
std::vector<LockWait> find_lock_waits(const Modules& modules, const StackSet& stacks,
                                      std::span<const StackOwner> tasks, bool has_run);

// Its `found` is kNone unless the thread seems to be asleep on a pthread mutex. A worker's id is
// its index in `threads`.
WaitInfo pthread_wait_of(const Modules& modules, const ThreadState& thread,
                         std::span<const ThreadState> threads);

}  // namespace fiberscope::inspect
