#include "scheduler_hooks/found_stacks.hpp"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <unordered_map>

#include "scheduler_hooks/errno_guard.hpp"

namespace fiberscope {

constinit Relaxed<bool> adapters_stood_down;
constinit Relaxed<bool> any_task_found;
constinit std::atomic<const char*> layout_fault;

namespace {

// Marks are kept by 4 MiB region of the address space, at eight bytes each.
constexpr unsigned kRegionBits = 22;

struct Entry {
  std::uint32_t offset;
  std::uint32_t slot;
};
using Region = std::vector<Entry>;  // By offset.
using Regions = std::unordered_map<std::uintptr_t, Region>;

struct alignas(64) Shard {
  std::atomic<bool> locked{};
  Regions* regions = nullptr;  // Never freed: fibers outlive static destructors.
};
constinit std::array<Shard, 16> shards;

std::uintptr_t region_of(std::uintptr_t address) { return address >> kRegionBits; }

// Where an address falls in a region: zero if before it, its size if after.
std::uint32_t offset_in(std::uintptr_t region, std::uintptr_t address) {
  const std::uintptr_t start = region << kRegionBits;
  return static_cast<std::uint32_t>(
      std::clamp(address, start, start + (std::uintptr_t{1} << kRegionBits)) - start);
}

Region::iterator first_from(Region& entries, std::uint32_t offset) {
  return std::ranges::lower_bound(entries, offset, {}, &Entry::offset);
}

// Runs `work` on the shard's regions. False if the lock or the memory could not be had.
template <typename Work>
bool with_shard(std::uintptr_t region, Work work) noexcept {
  // The holder may be a fiber that a signal handler switched away from, on this very thread.
  constexpr int kSpins = 200;
  constexpr int kAttempts = kSpins + 2000;
  const ErrnoGuard errno_guard;
  Shard& shard = shards[region % shards.size()];
  for (int attempt = 0; shard.locked.exchange(true, std::memory_order_acquire); ++attempt) {
    if (attempt == kAttempts) return false;
    if (attempt >= kSpins) sched_yield();
  }
  bool done = true;
  try {
    if (shard.regions == nullptr) shard.regions = new Regions;
    work(*shard.regions);
  } catch (const std::bad_alloc&) {
    done = false;
  }
  shard.locked.store(false, std::memory_order_release);
  return done;
}

// Ends the tasks whose marks lie in [low, high).
void end_tasks_between(std::uintptr_t low, std::uintptr_t high) noexcept {
  for (std::uintptr_t region = region_of(low); region <= region_of(high - 1); ++region) {
    with_shard(region, [&](Regions& regions) {
      const auto found = regions.find(region);
      if (found == regions.end()) return;
      Region& entries = found->second;
      const auto first = first_from(entries, offset_in(region, low));
      const auto last = first_from(entries, offset_in(region, high));
      for (auto entry = first; entry != last; ++entry) task_table.end(task_table.at(entry->slot));
      entries.erase(first, last);
    });
  }
}

bool add_to_index(const Task& task) noexcept {
  const std::uintptr_t region = region_of(task.stack_high.get());
  const std::uint32_t offset = offset_in(region, task.stack_high.get());
  return with_shard(region, [&](Regions& regions) {
    Region& entries = regions[region];
    entries.insert(first_from(entries, offset), {offset, TaskTable::slot_of(task)});
  });
}

// A shard that another thread held at the fork may be half changed, and is given up.
void reset_held_shards() noexcept {
  for (Shard& shard : shards) {
    if (shard.locked.exchange(false)) shard.regions = nullptr;
  }
}

// Cannot fault. A futex call that is to wake and move nobody only compares, and unlike
// process_vm_readv it is allowed everywhere.
bool has_word_if_mapped(std::uintptr_t address, std::uint64_t word) noexcept {
  const auto has_half = [](std::uintptr_t at, std::uint64_t half) {
    return syscall(SYS_futex, at, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, at, half & 0xffffffffU) == 0;
  };
  return has_half(address, word) && has_half(address + 4, word >> 32);
}

std::pair<dev_t, ino_t> standard_error_file() noexcept {
  const ErrnoGuard errno_guard;
  struct stat file {};
  fstat(STDERR_FILENO, &file);
  return {file.st_dev, file.st_ino};
}

// A daemon may have given that descriptor to a file that must not be written to. Zero until this
// library's constructors have run.
const std::pair<dev_t, ino_t> kFirstStandardError = standard_error_file();

}  // namespace

void stand_adapters_down() noexcept {
  if (adapters_stood_down.get()) return;
  adapters_stood_down.set(true);
  // So that the trace has their ends. One that is running keeps its samples until it switches.
  const auto end_if_resting = [](const Entry& entry) {
    Task& task = task_table.at(entry.slot);
    const bool rests = task.load(std::memory_order_relaxed).phase() != Phase::kRunning;
    if (rests) task_table.end(task);
    return rests;
  };
  for (std::uintptr_t shard = 0; any_task_found.get() && shard < shards.size(); ++shard) {
    with_shard(shard, [&](Regions& regions) {
      for (auto& [region, entries] : regions) std::erase_if(entries, end_if_resting);
    });
  }
}

void refuse_layout(const char* library, const char* fault) noexcept {
  const char* none = nullptr;
  if (adapters_stood_down.get() || !layout_fault.compare_exchange_strong(none, fault)) return;
  stand_adapters_down();
  if (kFirstStandardError.second != 0 && kFirstStandardError != standard_error_file()) return;
  const ErrnoGuard errno_guard;
  // Not fprintf, which takes more stack than a fiber may have.
  for (const char* part :
       {"fiberscope: not tracking fibers, because this program's ", library,
        " is of an unknown kind: ", fault, ". Only threads' own stacks are sampled.\n"}) {
    syscall(SYS_write, STDERR_FILENO, part, std::strlen(part));
  }
}

FIBERSCOPE_ON_HOST_STACK StackMark& mark_stack(std::uintptr_t low, std::uintptr_t high,
                                               std::size_t reserve, void (*entry)(),
                                               std::uintptr_t pointer) noexcept {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork(nullptr, nullptr, reset_held_shards);
    any_task_found.set(true);
  });

  const std::uintptr_t address = (high - reserve) & ~(alignof(StackMark) - 1);
  end_tasks_between(low, high);
  Task* task = spawn_task({.pointer = pointer, .origin = Origin::kFound, .name = {}},
                          {low, address}, reinterpret_cast<std::uintptr_t>(entry));
  if (task != nullptr && !add_to_index(*task)) {
    task_table.end(*task);
    task = nullptr;
  }
  auto& mark = *reinterpret_cast<StackMark*>(address);
  mark.id = task != nullptr ? task->id.get() : TaskId{};
  mark.seal = address ^ StackMark::kScramble;
  mark.task = task;
  mark.entry = entry;
  mark.first_data = nullptr;
  return mark;
}

void end_found_task(Task& task) noexcept {
  const std::uintptr_t mark = task.stack_high.get();
  end_tasks_between(mark, mark + 1);
}

Task* task_holding(const Worker& worker, std::uintptr_t sp) noexcept {
  // A stack's mark is the first above sp, unless smaller stacks are carved out of it.
  constexpr std::uintptr_t kRegionsSearched = 16;
  int candidates = 8;
  Task* holder = nullptr;
  const bool on_thread_stack = worker.root != nullptr && worker.root->holds(sp);
  const std::uintptr_t last =
      on_thread_stack ? region_of(worker.root->stack_high.get()) : region_of(sp) + kRegionsSearched;
  for (std::uintptr_t region = region_of(sp); region <= last && candidates > 0; ++region) {
    with_shard(region, [&](Regions& regions) {
      const auto found = regions.find(region);
      if (found == regions.end()) return;
      for (auto entry = first_from(found->second, offset_in(region, sp));
           entry != found->second.end() && candidates > 0 && holder == nullptr;
           ++entry, --candidates) {
        if (Task& task = task_table.at(entry->slot); task.holds(sp)) holder = &task;
      }
    });
    if (holder != nullptr) return holder;
  }
  return on_thread_stack ? worker.root : nullptr;
}

Task* task_really_holding(const Worker& worker, std::uintptr_t sp) noexcept {
  Task* task = task_holding(worker, sp);
  if (task == nullptr || !task->found()) return task;
  const ErrnoGuard errno_guard;
  // The top of that stack may have been unmapped.
  return carries_its_mark(*task, has_word_if_mapped) ? task : nullptr;
}

}  // namespace fiberscope
