// The ring that carries one thread's events to the listener.
//
// Each worker writes a ring of its own, and other threads share one. The listener alone reads.
// Nobody waits: an event that finds its ring full or in use is counted as lost. Async-signal-safe.
#pragma once

#include <span>

#include "base/utf8.hpp"
#include "scheduler_hooks/events/kind_budget.hpp"
#include "scheduler_hooks/registry/task.hpp"
#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

// A task is named by its record too, so that the listener can describe it while it lives.
struct LoggedTask {
  const Task* record;
  TaskId id;
};

struct LoggedEvent {
  // With what follows each in its tail.
  enum class Kind : std::uint8_t {
    kSwitch,  // The stack of the task that leaves, if that may tell its kind.
    kWake,
    kCreation,    // The pointers that may tell its kind, and its creator's stack. A first block
                  // of just one word says that its kind was not looked for.
    kEnd,         // The task's identity, because its record cannot be asked any more.
    kMarker,      // A context, a stack, an interval's start and its worker, the name, the fields.
    kCounter,     // The name and the value.
    kAllocation,  // A context, a stack, the id, the size, the interval and whether it is tracked.
    kFree,        // The allocation's id.
    kSafepoint,   // The number of frames, and the function, file and line of those that fit.
    kCount,
  };
  // The rest of such a stamp is the monotonic clock's nanoseconds, and not cycles.
  static constexpr std::uint64_t kStampInNs = std::uint64_t{1} << 63;

  std::uint64_t stamp;
  std::uint32_t worker;  // Its id plus one, or zero.
  Kind kind;
  bool follows_gap;     // In the first four kinds, which make up the trace.
  std::uint16_t words;  // The size of its tail, which fills the ring's next entries.
  LoggedTask task;
  LoggedTask other;
  const char* wait_reason;
  std::uintptr_t wait_object;

  static bool is_trace(Kind kind) noexcept { return kind <= Kind::kEnd; }
};
static_assert(sizeof(LoggedEvent) == 64);

// Its user keeps within kMostWords.
class TailWriter {
 public:
  static constexpr std::size_t kMostWords = 2040;
  static constexpr std::size_t kLongestText = 255;
  static constexpr std::size_t kMostTextWords = 2 + kLongestText / sizeof(std::uint64_t);

  explicit TailWriter(std::uint64_t* first) noexcept : first_(first), next_(first) {}

  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(next_ - first_);
  }
  void word(std::uint64_t value) noexcept { *next_++ = value; }
  // It is cut at kLongestText, at a whole character.
  void text(std::string_view value) noexcept {
    const std::size_t length = whole_characters(value, kLongestText);
    word(length);
    std::memcpy(next_, value.data(), length);
    next_ += (length + sizeof *next_ - 1) / sizeof *next_;
  }
  void text(const char* value) noexcept {
    text(value != nullptr ? std::string_view(value, strnlen(value, kLongestText + 1)) : "");
  }
  // `fill` writes words in place, and returns how many.
  template <typename Fill>
  void block(Fill fill) noexcept {
    *next_ = fill(next_ + 1);
    next_ += 1 + *next_;
  }

 private:
  std::uint64_t* first_;
  std::uint64_t* next_;
};

class TailReader {
 public:
  explicit TailReader(std::span<const std::uint64_t> words) noexcept : rest_(words) {}

  [[nodiscard]] bool empty() const noexcept { return rest_.empty(); }
  std::uint64_t word() noexcept { return take(1)[0]; }
  std::span<const std::uint64_t> block() noexcept { return take(word()); }
  std::string_view text() noexcept {
    const std::size_t length = word();
    const auto words = take((length + sizeof(std::uint64_t) - 1) / sizeof(std::uint64_t));
    return {reinterpret_cast<const char*>(words.data()), length};
  }

 private:
  std::span<const std::uint64_t> take(std::size_t count) noexcept {
    const auto taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  std::span<const std::uint64_t> rest_;
};

// All zero is an empty ring.
class EventRing {
 public:
  using Kind = LoggedEvent::Kind;
  static constexpr std::size_t kEntries = std::size_t{1} << 16;

  // For the writer: fill(event, tail) writes straight into the ring. False if the event was lost.
  template <typename Fill>
  bool put(Kind kind, bool shared, Fill fill) noexcept {
    if (!claim(shared)) return lose(kind);
    std::uint64_t head = head_.load(std::memory_order_relaxed);
    if (head % kEntries >= kUsualEntries || is_full(head)) head = catch_up(head);
    const bool kept = !is_full(head) || lose(kind);
    if (kept) {
      LoggedEvent& event = entries_[head % kEntries];
      event.kind = kind;
      event.follows_gap =
          gap_.load(std::memory_order_relaxed) && LoggedEvent::is_trace(kind) && take_gap();
      TailWriter tail(reinterpret_cast<std::uint64_t*>(&event + 1));
      fill(event, tail);
      event.words = static_cast<std::uint16_t>(tail.size());
      head += entries_for(tail.size());
      head_.store(head, std::memory_order_release);
      // The listener was the last to have these lines.
      __builtin_prefetch(&entries_[(head + 8) % kEntries], 1);
      if (tail.size() != 0) __builtin_prefetch(&entries_[(head + 9) % kEntries], 1);
      if (tail.size() > kWordsPerEntry) __builtin_prefetch(&entries_[(head + 10) % kEntries], 1);
    }
    writing_.store(false, std::memory_order_release);  // Pairs with the next claim().
    return kept;
  }

  // For the listener: visit(event, tail) for all that had been written when it was called.
  template <typename Visit>
  void drain(Visit visit) {
    const std::uint64_t end = head_.load(std::memory_order_acquire);  // Pairs with put().
    std::uint64_t at = tail_.load(std::memory_order_relaxed);
    if (at >= end) return;  // Beyond it, if the writer has just begun a lap.
    try {
      while (at != end) {
        const LoggedEvent& event = entries_[at % kEntries];
        at += entries_for(event.words);
        visit(event, TailReader({reinterpret_cast<const std::uint64_t*>(&event + 1), event.words}));
      }
    } catch (...) {
      tail_.store(at, std::memory_order_release);
      throw;
    }
    tail_.store(end, std::memory_order_release);
  }
  [[nodiscard]] std::uint64_t take_lost(Kind kind) noexcept {
    std::atomic<std::uint64_t>& lost = lost_[static_cast<std::size_t>(kind)];
    return lost.load(std::memory_order_relaxed) != 0 ? lost.exchange(0) : 0;
  }
  // Whether events of the trace were lost after its last one.
  [[nodiscard]] bool has_gap() const noexcept { return gap_.load(); }
  [[nodiscard]] bool take_gap() noexcept { return gap_.exchange(false); }
  // For a forked child or a new thread: the last writer may have been cut off.
  void forget_writer() noexcept { writing_.store(false); }

  // Where the writer walks its stack, which its fiber may have no room for.
  alignas(16) std::array<std::byte, std::size_t{128} << 10> walk_stack;
  KindBudget kind_budget;  // The writer's too.

 private:
  static constexpr std::size_t kUsualEntries = 256;
  static constexpr std::size_t kWordsPerEntry = sizeof(LoggedEvent) / sizeof(std::uint64_t);
  static constexpr std::size_t kLargestEvent = 1 + TailWriter::kMostWords / kWordsPerEntry;
  static std::size_t entries_for(std::size_t words) noexcept {
    return 1 + (words + kWordsPerEntry - 1) / kWordsPerEntry;
  }

  [[nodiscard]] bool is_full(std::uint64_t head) const noexcept {
    return head + kLargestEvent - known_tail_ > kEntries;
  }
  // An empty ring begins its next lap, so that pages are touched only as far as a burst reaches.
  // The reader leaves the tail of an empty ring alone.
  std::uint64_t catch_up(std::uint64_t head) noexcept {
    known_tail_ = tail_.load(std::memory_order_acquire);  // Pairs with drain().
    if (known_tail_ != head) return head;
    known_tail_ = head - head % kEntries + kEntries;
    tail_.store(known_tail_, std::memory_order_relaxed);  // The head's store publishes it.
    return known_tail_;
  }

  bool claim(bool shared) noexcept {
    if (shared) {
      return spin_until(std::chrono::microseconds(20),
                        [&] { return !writing_.exchange(true, std::memory_order_acquire); });
    }
    // A worker's ring is found in use only by a signal handler.
    if (writing_.load(std::memory_order_relaxed)) return false;
    writing_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    return true;
  }
  bool lose(Kind kind) noexcept {
    lost_[static_cast<std::size_t>(kind)].fetch_add(1, std::memory_order_relaxed);
    if (LoggedEvent::is_trace(kind)) gap_.store(true, std::memory_order_relaxed);
    return false;
  }

  alignas(64) std::atomic<std::uint64_t> head_;
  std::uint64_t known_tail_;
  std::atomic<bool> writing_;
  std::atomic<bool> gap_;
  alignas(64) std::atomic<std::uint64_t> tail_;
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(Kind::kCount)> lost_;
  // An event is never split: the last ones run on past the end.
  alignas(64) std::array<LoggedEvent, kEntries + kLargestEvent> entries_;
};

}  // namespace fiberscope
