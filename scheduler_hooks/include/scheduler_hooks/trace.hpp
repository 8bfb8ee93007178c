// The log of switches, wake-ups, creations and ends, which is kept only while the listener asks.
//
// Each worker writes a ring of its own, and other threads share one. The listener alone reads.
// Nobody waits: an event that finds its ring full or in use is counted as lost.
#pragma once

#include <span>

#include "scheduler_hooks/task.hpp"

namespace fiberscope {

struct Worker;

// A task is named by its record too, so that the listener can describe it while it lives.
struct LoggedTask {
  const Task* record;
  TaskId id;
};

// A creation may be followed by the frames of its spawn stack. An end is followed by the task's
// identity, because its record cannot be asked any more.
struct LoggedEvent {
  enum class Kind : std::uint8_t { kSwitch, kWake, kCreation, kEnd };

  std::uint64_t stamp;
  std::uint32_t worker;  // Its id plus one, or zero.
  Kind kind;
  bool stamped_in_ns;
  bool follows_gap;
  std::uint8_t words;  // How many follow, in the ring's next entries.
  LoggedTask task;
  LoggedTask other;
  const char* wait_reason;
  std::uintptr_t wait_object;
};
static_assert(sizeof(LoggedEvent) == 64);

class EventRing {
 public:
  static constexpr std::size_t kEntries = std::size_t{1} << 16;
  static constexpr std::size_t kWordsPerEntry = sizeof(LoggedEvent) / sizeof(std::uint64_t);
  static constexpr std::size_t kMostWords = 64;
  using Words = std::array<std::uint64_t, kMostWords>;

  // For the writer. `fill` sets the event, and `more` if it gives the event any words.
  template <typename Fill>
  void put(bool shared, Fill fill) noexcept;

  // For the listener: visit(event, words) for all that had been written when it was called.
  template <typename Visit>
  void drain(Visit visit) {
    const std::uint64_t end = head_.load(std::memory_order_acquire);  // Pairs with put().
    for (std::uint64_t at = tail_.load(std::memory_order_relaxed); at != end;) {
      const LoggedEvent& event = entries_[at++ % kEntries];
      Words words;
      for (std::size_t i = 0; i < event.words; i += kWordsPerEntry) {
        std::memcpy(&words[i], &entries_[at++ % kEntries], sizeof event);
      }
      visit(event, std::span(words).first(event.words));
    }
    tail_.store(end, std::memory_order_release);  // Gives the entries back to put().
  }
  [[nodiscard]] std::uint64_t take_lost() noexcept {
    return lost_.load(std::memory_order_relaxed) != 0 ? lost_.exchange(0) : 0;
  }

  // Whether events were lost after the last one.
  [[nodiscard]] bool take_gap() noexcept { return gap_.exchange(false); }

  Words more;
  // Where the writer walks its stack, which its fiber may have no room for.
  alignas(16) std::array<std::byte, std::size_t{32} << 10> walk_stack;

 private:
  alignas(64) std::atomic<std::uint64_t> head_;
  std::uint64_t known_tail_;
  std::atomic<bool> writing_;
  std::atomic<bool> gap_;
  alignas(64) std::atomic<std::uint64_t> tail_;
  std::atomic<std::uint64_t> lost_;
  alignas(64) std::array<LoggedEvent, kEntries> entries_;
};

namespace trace {

// Puts the caller's frames into the ring's `more`, and returns how many.
using SpawnWalk = std::size_t (*)(const Task& parent, const SavedContext& from,
                                  EventRing& ring) noexcept;

[[gnu::visibility("hidden")]] extern constinit Relaxed<bool> on;
[[gnu::visibility("hidden")]] extern constinit Relaxed<bool> stamp_in_ns;
[[gnu::visibility("hidden")]] extern constinit Relaxed<SpawnWalk> spawn_walk;
[[gnu::visibility("hidden")]] extern constinit std::atomic<EventRing*> shared_ring;

inline bool is_on() noexcept { return on.get(); }
inline bool wants_creations() noexcept { return on.get() || spawn_walk.get() != nullptr; }
inline void turn_off() noexcept {
  on.set(false);
  spawn_walk.set(nullptr);
}

void log_switch(Worker& worker, const Task* arrived, const Task* left) noexcept;
void log_wake(const Task& task) noexcept;
void log_creation(const Task& task, const SavedContext& from) noexcept;
void log_end(const Task& task) noexcept;

}  // namespace trace
}  // namespace fiberscope
