// Keeps track of who holds the locks that parked tasks wait for, in a program that does not say.
// Runs on the listener.
//
// A lock can change hands while its waiters stay parked, and a stale holder could close a cycle
// that is not there. So holders come only from a check, which reads all locks and then makes sure
// that no waiter has run meanwhile. A parked task gives up no lock, so a cycle among those is real.
#pragma once

#include <map>

#include "recording/events.hpp"
#include "scheduler_hooks/registry/task.hpp"
#include "scheduler_hooks/spin.hpp"
#include "stackwalk/locks.hpp"
#include "stackwalk/walk.hpp"

namespace fiberscope {

class LockWatch {
 public:
  LockWatch();

  struct Seen {
    WaitInfo wait;        // It has no object if the task is in no queue.
    bool is_new = false;  // It is watched from now on, and the next check may give it a holder.
  };
  // For a parked task whose state word is `word`. `stack` reads its frames.
  Seen look_at(std::uint32_t slot, StateWord word, std::span<const Frame> frames,
               const MemoryReader& stack);

  [[nodiscard]] bool is_due(Clock::time_point now) const {
    return !waiters_.empty() && now >= due_;
  }
  // Returns the slots whose holder has changed. Unless `at_once`, a holder counts only when two
  // checks in a row have found it, so that the waiters for a busy lock are left in peace.
  std::vector<std::uint32_t> check(bool at_once);

 private:
  struct Waiter {
    StateWord word;
    std::uintptr_t object = 0;
    TaskId holder{};
  };
  struct Lock {
    LockReader::Owner owner;
    const Task* record = nullptr;
    TaskId holder{};
    bool is_wanted = true;
  };

  // By the address of each one's owner.
  void find_holders(const std::multimap<std::uintptr_t, Lock*>& locks) const;

  LockReader reader_;
  std::unordered_map<std::uint32_t, Waiter> waiters_;  // By slot.
  std::unordered_map<std::uintptr_t, Lock> locks_;
  Clock::time_point due_;
};

}  // namespace fiberscope
