#include "lock_waits.hpp"

#include <set>
#include <thread>

#include "stackwalk/locks.hpp"

namespace fiberscope::inspect {
namespace {

class ProgramMemory final : public MemoryReader {
 public:
  explicit ProgramMemory(const Modules& modules) : read_(modules.reader()) {}
  std::size_t read_some(std::uintptr_t address, void* out,
                        std::size_t size) const noexcept override {
    return read_(address, out, size);
  }

 private:
  ReadMemory read_;
};

// By the address of the runtime's record of each.
using Holders = std::map<std::uint64_t, std::optional<std::uint32_t>>;

void find_holders(const LockReader& reader, std::span<const StackOwner> tasks, Holders& holders) {
  for (std::uint32_t index = 0; index < tasks.size() && !holders.empty(); ++index) {
    const StackOwner& task = tasks[index];
    if (task.is_thread && task.sp == 0) continue;
    const auto end = task.is_thread ? holders.end()
                                    : holders.lower_bound(task.top + LockReader::kMostAboveStack);
    for (auto one = task.is_thread ? holders.begin() : holders.lower_bound(task.top); one != end;
         ++one) {
      if (reader.is_record_of(one->first, task.top, task.sp)) one->second = index;
    }
  }
}

}  // namespace

std::vector<LockWait> find_lock_waits(const Modules& modules, const StackSet& stacks,
                                      std::span<const StackOwner> tasks, bool has_run) {
  const ProgramMemory memory(modules);
  LockReader reader(memory, [&](std::uint64_t address) { return modules.at(address) != nullptr; });
  std::vector<LockWait> waits(tasks.size());
  std::unordered_map<std::uint64_t, LockReader::Owner> owners;  // By object.
  Holders holders;
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    const StackOwner& task = tasks[index];
    if (task.sp == 0 || stacks[task.stack].frames.empty()) continue;
    const LockReader::Queue queue = reader.queue_of(task.stack, task.sp, memory);
    if (queue.object == 0) continue;
    waits[index] = {queue.object, FoundWait::kQueue};
    if (!queue.may_have_owner || owners.contains(queue.object)) continue;
    const LockReader::Owner owner = owners[queue.object] = reader.owner_of(queue.object);
    if (owner.fiber != 0) holders.try_emplace(owner.fiber);
  }
  find_holders(reader, tasks, holders);

  std::set<std::uint32_t> holding;
  for (LockWait& wait : waits) {
    const auto owner = owners.find(wait.object);
    if (owner == owners.end() || owner->second.fiber == 0) continue;
    wait.holder = holders.at(owner->second.fiber);
    if (!wait.holder) continue;
    wait.found = owner->second.is_joined ? FoundWait::kJoin : FoundWait::kMutex;
    holding.insert(*wait.holder);
  }
  std::erase_if(holding, [&](std::uint32_t index) { return !waits[index].holder; });
  constexpr int kLooks = 3;
  for (int look = 0; has_run && look < kLooks && !holding.empty(); ++look) {
    std::this_thread::sleep_for(std::chrono::milliseconds(look));
    for (const std::uint32_t index : holding) {
      LockWait& wait = waits[index];
      if (!reader.is_waiting_for(wait.object, tasks[index].sp) ||
          reader.owner_of(wait.object) != owners.at(wait.object)) {
        wait = {wait.object, FoundWait::kQueue};
      }
    }
  }
  return waits;
}

WaitInfo pthread_wait_of(const Modules& modules, const ThreadState& thread,
                         std::span<const ThreadState> threads) {
  if (!thread.asleep || !thread.registers) return {};
  const auto argument = [&](std::size_t index) {
    return thread.registers->others.at(modules.target().identity().abi->call_arguments.at(index));
  };
  if (!is_mutex_wait(argument(1), argument(2))) return {};
  WaitInfo wait{.object = argument(0), .found = FoundWait::kFutex};
  const pid_t tid = pthread_mutex_owner(ProgramMemory(modules), wait.object);
  const auto owner = std::ranges::find(threads, tid, &ThreadState::own_tid);
  if (tid != 0 && owner != threads.end())
    wait.owner = static_cast<WorkerId>(owner - threads.begin());
  return wait;
}

}  // namespace fiberscope::inspect
