// The time stamp of a sample: the processor's cycle counter for as long as it keeps pace with the
// monotonic clock, and the monotonic clock, scaled to carry on from there, once it does not.
// Readings always rise. Used by the listener alone.
#pragma once

#include "recording/events.hpp"
#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

class CycleClock {
 public:
  using Counter = std::uint64_t (*)() noexcept;
  struct Reading {
    Cycles cycles;
    Clock::time_point time;
  };

  // Null stands for a processor without a steady counter.
  explicit CycleClock(Counter counter = processor_counter());
  static Counter processor_counter();

  Cycles now();
  // Both clocks at once. It is also where a counter that has jumped is caught.
  Reading read_both();

  // What it would have read at a moment of the last few milliseconds.
  [[nodiscard]] Cycles at(Clock::time_point time) const;

  [[nodiscard]] bool uses_counter() const { return counter_ != nullptr; }
  [[nodiscard]] double cycles_per_ns() const { return cycles_per_ns_; }

 private:
  void abandon_counter();

  Counter counter_;
  Reading first_;
  Reading trusted_;
  std::uint64_t last_ = 0;
  double cycles_per_ns_ = 1;
};

}  // namespace fiberscope
