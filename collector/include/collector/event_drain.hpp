// Turns on the kinds of event that a recording wants, and moves them from the threads' rings into
// it. The rings have one reader, so whichever recording drains them serves all.
// Runs on the listener.
#pragma once

#include "collector/allocation_ledger.hpp"
#include "collector/recorder.hpp"
#include "recording/settings.hpp"

namespace fiberscope {

// Takes the frames that a language runtime gave for a worker at a safepoint.
class SafepointSink {
 public:
  virtual void on_safepoint(WorkerId worker, Cycles when, TaskId task, const Walk& walk,
                            std::span<const Frame> frames) = 0;

 protected:
  ~SafepointSink() = default;
};

class EventDrain {
 public:
  // Throws UserError if allocations are wanted and cannot be had.
  EventDrain(const Settings& settings, std::size_t recording_slot, Recorder& recorder,
             CycleClock& clock, SafepointSink& safepoints);
  EventDrain(const EventDrain&) = delete;
  EventDrain& operator=(const EventDrain&) = delete;
  ~EventDrain();
  static void reset_after_fork() noexcept;

  // Returns whether there was anything.
  static bool drain();
  // Takes what came under the old settings, and follows the new ones from now on.
  void apply_settings(bool paused);
  void finish();
  void add_losses_to(Status& status) const;

 private:
  using Kind = LoggedEvent::Kind;
  struct Wanted {
    bool trace = false;
    bool spawn_stacks = false;
    bool markers = false;
    std::uint64_t alloc_interval = 0;
  };

  // Tells the hooks to log what any recording wants.
  static void publish_wanted() noexcept;
  static void count_losses(EventRing& ring);
  [[nodiscard]] bool wants(Kind kind) const;
  void take(const LoggedEvent& event, TailReader tail);
  void take_trace(const LoggedEvent& event, TailReader tail);
  void take_marker(const LoggedEvent& event, TailReader tail);
  void take_allocation(const LoggedEvent& event, TailReader tail);
  void take_safepoint(const LoggedEvent& event, TailReader tail);
  void read_origin(const LoggedEvent& event, TailReader& tail, EventOrigin& origin);
  void describe(const LoggedTask& task);
  void mark_gap_of_pause();
  void mark_gap(std::optional<WorkerId> worker);
  [[nodiscard]] Cycles cycles_of(std::uint64_t stamp) const;

  const Settings& settings_;
  std::size_t recording_slot_;
  Recorder& recorder_;
  CycleClock& clock_;
  SafepointSink& safepoints_;
  Wanted wanted_;
  bool paused_ = false;
  bool has_sampled_allocations_ = false;
  Cycles start_;
  AllocationLedger allocations_;
  // These two are kept between events, to save allocating for each.
  Marker marker_;
  std::vector<Frame> safepoint_frames_;
  std::array<std::uint64_t, static_cast<std::size_t>(Kind::kCount)> lost_{};
};

}  // namespace fiberscope
