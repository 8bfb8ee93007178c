#include "scheduler_hooks/adapters/stack_index.hpp"

#include <pthread.h>

#include <algorithm>
#include <unordered_map>

#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "scheduler_hooks/guarded.hpp"
#include "scheduler_hooks/registry/shared_stacks.hpp"

namespace fiberscope::stack_index {
namespace {

// Stacks are kept by 4 MiB region of the address space, at eight bytes each.
constexpr unsigned kRegionBits = 22;

struct Entry {
  std::uint32_t offset;
  std::uint32_t slot;
};
using Region = std::pmr::vector<Entry>;  // By offset.
using Regions = std::pmr::unordered_map<std::uintptr_t, Region>;

constinit std::array<Guarded<Regions>, 16> shards;

std::uintptr_t region_of(std::uintptr_t address) { return address >> kRegionBits; }
Guarded<Regions>& shard_of(std::uintptr_t region) { return shards[region % shards.size()]; }

// Where an address falls in a region: zero if before it, its size if after.
std::uint32_t offset_in(std::uintptr_t region, std::uintptr_t address) {
  const std::uintptr_t start = region << kRegionBits;
  return static_cast<std::uint32_t>(
      std::clamp(address, start, start + (std::uintptr_t{1} << kRegionBits)) - start);
}

Region::iterator first_from(Region& entries, std::uintptr_t region, std::uintptr_t address) {
  return std::ranges::lower_bound(entries, offset_in(region, address), {}, &Entry::offset);
}

// Calls take(task) for the tasks in [low, high), and forgets those for which it returns true.
template <typename Take>
void take_between(std::uintptr_t low, std::uintptr_t high, Take take) noexcept {
  for (std::uintptr_t region = region_of(low); region <= region_of(high - 1); ++region) {
    shard_of(region).with([&](Regions& regions) {
      const auto found = regions.find(region);
      if (found == regions.end()) return;
      Region& entries = found->second;
      const auto last = first_from(entries, region, high);
      const auto taken = [&](const Entry& entry) { return take(task_table.at(entry.slot)); };
      entries.erase(std::remove_if(first_from(entries, region, low), last, taken), last);
    });
  }
}

}  // namespace

void reset_after_fork() noexcept {
  for (auto& shard : shards) shard.reset_after_fork();
}

bool add(const Task& task) noexcept {
  if (!any_task_found.get()) any_task_found.set(true);
  const std::uintptr_t high = task.stack_high.get();
  const std::uintptr_t region = region_of(high);
  return shard_of(region).with([&](Regions& regions) {
    Region& entries = regions[region];
    entries.insert(first_from(entries, region, high),
                   {offset_in(region, high), TaskTable::slot_of(task)});
  });
}

void remove(const Task& task) noexcept {
  const std::uintptr_t high = task.stack_high.get();
  take_between(high, high + 1, [&](const Task& other) { return &other == &task; });
}

void evict(std::uintptr_t low, std::uintptr_t high) noexcept {
  take_between(low, high, [](Task& task) {
    shared_stacks::remember(task);
    task_table.end(task);
    return true;
  });
}

void end_resting_tasks() noexcept {
  const auto end_if_resting = [](const Entry& entry) {
    Task& task = task_table.at(entry.slot);
    const bool rests = task.load(std::memory_order_relaxed).state() != TaskState::kRunning;
    if (rests) task_table.end(task);
    return rests;
  };
  for (std::size_t shard = 0; any_task_found.get() && shard < shards.size(); ++shard) {
    shards[shard].with([&](Regions& regions) {
      for (auto& [region, entries] : regions) std::erase_if(entries, end_if_resting);
    });
  }
}

Task* find(std::uintptr_t sp, std::uintptr_t limit) noexcept {
  if (!any_task_found.get()) return nullptr;
  // The holder's end is the first above sp, unless smaller stacks are carved out of it.
  int candidates = 8;
  Task* holder = nullptr;
  for (std::uintptr_t region = region_of(sp);
       region <= region_of(limit) && candidates > 0 && holder == nullptr; ++region) {
    shard_of(region).with([&](Regions& regions) {
      const auto found = regions.find(region);
      if (found == regions.end()) return;
      for (auto entry = first_from(found->second, region, sp);
           entry != found->second.end() && candidates > 0 && holder == nullptr;
           ++entry, --candidates) {
        if (Task& task = task_table.at(entry->slot); task.holds(sp)) holder = &task;
      }
    });
  }
  return holder;
}

}  // namespace fiberscope::stack_index
