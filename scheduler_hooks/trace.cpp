#include "scheduler_hooks/trace.hpp"

#include <sys/mman.h>

#include "scheduler_hooks/errno_guard.hpp"
#include "scheduler_hooks/spin.hpp"
#include "scheduler_hooks/worker.hpp"

namespace fiberscope {

template <typename Fill>
void EventRing::put(bool shared, Fill fill) noexcept {
  constexpr std::size_t kLargestEvent = 1 + kMostWords / kWordsPerEntry;
  const auto lose = [&] {
    lost_.fetch_add(1, std::memory_order_relaxed);
    gap_.store(true, std::memory_order_relaxed);
  };
  // A worker's ring is found in use only by a signal handler that calls a hook.
  const bool claimed =
      shared ? spin_until(std::chrono::microseconds(2),
                          [&] { return !writing_.exchange(true, std::memory_order_acquire); })
             : !writing_.load(std::memory_order_relaxed);
  if (!claimed) return lose();
  writing_.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);

  std::uint64_t head = head_.load(std::memory_order_relaxed);
  const auto is_full = [&] { return head + kLargestEvent - known_tail_ > kEntries; };
  if (is_full()) known_tail_ = tail_.load(std::memory_order_acquire);
  if (is_full()) {
    lose();
  } else {
    LoggedEvent& event = entries_[head++ % kEntries];
    event.follows_gap = gap_.load(std::memory_order_relaxed) && gap_.exchange(false);
    event.words = 0;
    fill(event);
    for (std::size_t i = 0; i < event.words; i += kWordsPerEntry) {
      std::memcpy(&entries_[head++ % kEntries], &more[i], sizeof event);
    }
    head_.store(head, std::memory_order_release);
    // The listener was the last to have these lines.
    __builtin_prefetch(&entries_[(head + 8) % kEntries], 1);
  }
  writing_.store(false, std::memory_order_release);
}

namespace trace {

constinit Relaxed<bool> on;
constinit Relaxed<bool> stamp_in_ns;
constinit Relaxed<SpawnWalk> spawn_walk;
constinit std::atomic<EventRing*> shared_ring;

namespace {

using Kind = LoggedEvent::Kind;

// All zero is an empty ring. It is never unmapped.
[[gnu::noinline]] EventRing* map_ring(std::atomic<EventRing*>& home) noexcept {
  const ErrnoGuard errno_guard;
  void* memory = mmap(nullptr, sizeof(EventRing), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  EventRing* none = nullptr;
  if (!home.compare_exchange_strong(none, static_cast<EventRing*>(memory))) {
    munmap(memory, sizeof(EventRing));
  }
  return home.load();
}

LoggedTask logged(const Task* task) noexcept {
  return {task, task != nullptr ? task->id.get() : TaskId{}};
}

template <typename Fill>
void log(Worker* worker, Kind kind, const Task* task, const Task* other, Fill fill) noexcept {
  std::atomic<EventRing*>& home = worker != nullptr ? worker->events : shared_ring;
  EventRing* ring = home.load(std::memory_order_acquire);
  if (ring == nullptr && (ring = map_ring(home)) == nullptr) return;
  ring->put(worker == nullptr, [&](LoggedEvent& event) {
    event.kind = kind;
    event.worker = worker != nullptr ? worker->trace_id : 0;
    event.stamped_in_ns = stamp_in_ns.get();
    event.stamp = event.stamped_in_ns
                      ? static_cast<std::uint64_t>(Clock::now().time_since_epoch().count())
                      : processor::read_cycles();
    event.task = logged(task);
    event.other = logged(other);
    event.wait_reason = nullptr;
    fill(event, *ring);
  });
}

}  // namespace

void log_switch(Worker& worker, const Task* arrived, const Task* left) noexcept {
  log(&worker, Kind::kSwitch, arrived, left, [&](LoggedEvent& event, EventRing&) {
    if (left == nullptr) return;
    event.wait_reason = left->wait_reason.get();
    event.wait_object = left->wait_object.get();
  });
}

void log_wake(const Task& task) noexcept {
  log(this_worker, Kind::kWake, &task, running_task(), [](LoggedEvent&, EventRing&) {});
}

void log_creation(const Task& task, const SavedContext& from) noexcept {
  const Task* parent = running_task();
  log(this_worker, Kind::kCreation, &task, parent, [&](LoggedEvent& event, EventRing& ring) {
    if (const SpawnWalk walk = spawn_walk.get(); walk != nullptr && parent != nullptr) {
      event.words = static_cast<std::uint8_t>(walk(*parent, from, ring));
    }
  });
}

void log_end(const Task& task) noexcept {
  log(this_worker, Kind::kEnd, &task, nullptr, [&](LoggedEvent& event, EventRing& ring) {
    const TaskIdentity identity = task.identity();
    std::memcpy(ring.more.data(), &identity, sizeof identity);
    event.words = sizeof identity / sizeof(std::uint64_t);
  });
}

}  // namespace trace
}  // namespace fiberscope
