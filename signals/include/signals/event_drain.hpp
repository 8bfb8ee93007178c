// Turns on the kinds of event that a recording wants, and moves them from the threads' rings into
// it. The rings have one reader, so whichever recording drains them serves all.
#pragma once

#include "signals/allocation_ledger.hpp"
#include "signals/worker_round.hpp"

namespace fiberscope {

class EventDrain {
 public:
  // Throws UserError if allocations are wanted and cannot be had.
  EventDrain(Sampling& sampling, WorkerRound& workers);
  EventDrain(const EventDrain&) = delete;
  EventDrain& operator=(const EventDrain&) = delete;
  ~EventDrain();
  static void forget_after_fork() noexcept;

  // Returns whether there was anything.
  static bool drain();
  // Takes what came under the old settings, and follows Sampling's from now on.
  void reconsider();
  void finish();
  void add_losses_to(Status& status) const;

 private:
  using Kind = LoggedEvent::Kind;
  struct Wishes {
    bool trace = false;
    bool spawn_stacks = false;
    bool markers = false;
    std::uint64_t alloc_interval = 0;
  };

  static void publish_wishes() noexcept;
  static void count_losses(EventRing& ring);
  [[nodiscard]] bool wants(Kind kind) const;
  void take(const LoggedEvent& event, TailReader tail);
  void take_trace(const LoggedEvent& event, TailReader tail);
  void take_marker(const LoggedEvent& event, TailReader tail);
  void take_allocation(const LoggedEvent& event, TailReader tail);
  void take_safepoint(const LoggedEvent& event, TailReader tail);
  void read_occasion(const LoggedEvent& event, TailReader& tail, Occasion& occasion);
  void describe(const LoggedTask& task);
  void mark_gap_of_pause();
  void mark_gap(std::optional<WorkerId> worker);
  [[nodiscard]] Cycles cycles_of(std::uint64_t stamp) const;

  Sampling& sampling_;
  WorkerRound& workers_;
  Wishes wishes_;
  bool was_paused_ = false;
  bool has_sampled_allocations_ = false;
  Cycles start_;
  AllocationLedger allocations_;
  Marker marker_;  // Kept for the sake of its memory.
  std::array<std::uint64_t, static_cast<std::size_t>(Kind::kCount)> lost_{};
};

}  // namespace fiberscope
