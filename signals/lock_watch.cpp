#include "signals/lock_watch.hpp"

#include <utility>

#include "collector/stack_table.hpp"
#include "scheduler_hooks/registry/task_table.hpp"
#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {

LockWatch::LockWatch()
    : reader_(own_memory(), [](std::uintptr_t address) {
        return shared_code_map::current().module_at(address) != nullptr;
      }) {}

LockWatch::Seen LockWatch::look_at(std::uint32_t slot, StateWord word,
                                   std::span<const Frame> frames, const MemoryReader& stack) {
  // Enough to reach the frame with the guard, also where nothing is inlined.
  constexpr std::size_t kSiteFrames = 8;
  // They bound the memory, and the time of a check.
  constexpr std::size_t kMostLocks = 4096;
  constexpr std::size_t kMostWaiters = 65536;
  std::uint64_t site = 0;
  for (const Frame frame : frames.first(std::min(frames.size(), kSiteFrames))) {
    site = std::rotl((site ^ frame.bits()) * kGolden, 23);
  }
  const Task& task = task_table.at(slot);
  const LockReader::Queue queue = reader_.queue_of(site, task.registers.get().sp, stack);
  if (queue.object == 0 || !task.is_unchanged(word)) return {};
  Seen seen{{.object = queue.object, .found = FoundWait::kQueue}};
  if (const auto known = waiters_.find(slot);
      known != waiters_.end() && known->second.word == word) {
    seen.wait.holder = known->second.holder;
    if (seen.wait.holder == TaskId{}) return seen;
    seen.wait.found =
        locks_.at(known->second.object).owner.is_joined ? FoundWait::kJoin : FoundWait::kMutex;
  } else if (queue.may_have_owner && waiters_.size() < kMostWaiters &&
             (locks_.size() < kMostLocks || locks_.contains(queue.object))) {
    waiters_[slot] = {word, queue.object};
    locks_.try_emplace(queue.object);
    seen.is_new = true;
  }
  return seen;
}

// By a pass over all tasks, because their index by address has a lock that workers take.
void LockWatch::find_holders(const std::multimap<std::uintptr_t, Lock*>& locks) const {
  for (std::uint32_t slot = 0, size = locks.empty() ? 0 : task_table.size(); slot < size; ++slot) {
    const Task& task = task_table.at(slot);
    const StateWord word = task.load(std::memory_order_acquire);
    if (word.state() == TaskState::kFree) continue;
    const bool is_thread = task.origin.get() == Origin::kThread;
    const bool is_running = word.state() == TaskState::kRunning;
    if (is_thread && is_running) continue;
    const std::uintptr_t top = task.stack_high.get();
    const auto end = is_thread ? locks.end() : locks.lower_bound(top + LockReader::kMostAboveStack);
    for (auto lock = is_thread ? locks.begin() : locks.lower_bound(top); lock != end; ++lock) {
      const TaskId id = task.id.get();
      if (reader_.is_record_of(lock->first, top, is_running ? 0 : task.registers.get().sp)) {
        lock->second->record = &task;
        lock->second->holder = id;
      }
    }
  }
}

std::vector<std::uint32_t> LockWatch::check(bool at_once) {
  using namespace std::chrono_literals;
  const Clock::time_point began = Clock::now();
  // Each round of reads is later than every waiter's look, and earlier than the test of its word.
  std::multimap<std::uintptr_t, Lock*> unknown;
  for (auto& [object, lock] : locks_) {
    const LockReader::Owner before = std::exchange(lock.owner, reader_.owner_of(object));
    if (lock.owner != before || (lock.record != nullptr && !lock.record->is(lock.holder))) {
      lock = {lock.owner};
    }
    if (lock.owner.fiber != 0 && lock.record == nullptr && (at_once || lock.owner == before)) {
      unknown.emplace(lock.owner.fiber, &lock);
    }
    lock.is_wanted = false;
  }
  find_holders(unknown);
  // Its record may have passed to another fiber before it was looked for.
  for (auto& [object, lock] : locks_) {
    if (lock.record != nullptr && reader_.owner_of(object) != lock.owner)
      lock = {.is_wanted = false};
  }

  std::vector<std::uint32_t> changed;
  for (auto entry = waiters_.begin(); entry != waiters_.end();) {
    auto& [slot, waiter] = *entry;
    if (!task_table.at(slot).is_unchanged(waiter.word)) {
      entry = waiters_.erase(entry);
      continue;
    }
    Lock& lock = locks_.at(waiter.object);
    lock.is_wanted = true;
    if (std::exchange(waiter.holder, lock.holder) != lock.holder) changed.push_back(slot);
    ++entry;
  }
  std::erase_if(locks_, [](const auto& entry) { return !entry.second.is_wanted; });
  // So that checks take at most a hundredth of the time.
  due_ = began + std::max<Clock::duration>(40ms, 100 * (Clock::now() - began));
  return changed;
}

}  // namespace fiberscope
