// When the listener ticks. Time is cut into equal periods, and each has one tick at a uniformly
// random moment. Runs on the listener.
//
// So work in lockstep with the clock cannot hide, and yet every tick weighs exactly one period.
// Exponential intervals would do the first too, but need unequal weights for times to add up, which
// doubles the variance of every share.
#pragma once

#include <random>

#include "recording/events.hpp"
#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

struct Tick {
  Round round = 0;
  Round missed = 0;  // Rounds just before this one that had no tick.
  Clock::time_point time;
  // The listener had to wait for a core, and so its moment is the kernel's choice and not a random
  // one.
  bool is_late = false;

  [[nodiscard]] Round first_missed() const { return round - missed; }
};

class TickSchedule {
 public:
  TickSchedule(Clock::time_point start, std::chrono::nanoseconds period, std::uint64_t seed);

  [[nodiscard]] Clock::time_point due() const { return due_; }
  // The same, or later while the listener dozes.
  [[nodiscard]] Clock::time_point wake_at() const { return std::max(due_, dozes_until_); }
  void doze_until(Clock::time_point time) { dozes_until_ = time; }
  // For missed rounds in which nothing is known to have moved, so that nothing was lost.
  void count_as_taken(Round rounds) { taken_ += rounds; }
  Tick take(Clock::time_point now);
  // Holds the next tick back, so that rounds as costly as this one take about a quarter of a core.
  // `cpu_time` is the round's, if known. A round on a busy machine mostly waits for a core.
  void rest_after(Clock::time_point began, Clock::time_point now,
                  Clock::duration cpu_time = Clock::duration::max());
  // Only after such a round can the next one's rest be long enough to be worth a look at its
  // processor time, which takes two system calls.
  [[nodiscard]] bool last_round_was_long() const {
    return last_cost_ > std::chrono::milliseconds(1);
  }

  // The rounds up to now are neither taken nor missed.
  void skip_to(Clock::time_point now);

  [[nodiscard]] Round rounds_skipped() const { return skipped_; }
  [[nodiscard]] Round rounds() const { return next_; }
  [[nodiscard]] Round rounds_taken() const { return taken_; }

 private:
  void draw();

  Clock::time_point start_;
  std::chrono::nanoseconds period_;
  std::mt19937_64 random_;
  Round next_ = 0;
  Round taken_ = 0;
  Round skipped_ = 0;
  Clock::time_point due_;
  Clock::time_point dozes_until_;
  Clock::duration last_cost_{};
};

}  // namespace fiberscope
