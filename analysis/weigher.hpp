// What a sample is worth in a comparison.
//
// A worker counts as running while it waits for a core. That says nothing about the program, and on
// a busy machine it outweighs all else, so running time is checked against the workers' CPU clocks.
#pragma once

#include <unordered_set>

#include "recording/profile.hpp"

namespace fiberscope {

// A time in nanoseconds, estimated from samples that arrive as a Poisson process.
struct Estimate {
  double time = 0;
  double variance = 0;
  double in_system = 0;  // The part whose leaf is in a library that makes system calls.

  void operator+=(const Estimate& other) {
    time += other.time;
    variance += other.variance;
    in_system += other.in_system;
  }
};

class Weigher {
 public:
  explicit Weigher(const Profile& profile);

  // A worker that took several ticks to answer was either busy in the kernel or off its core. Only
  // as much of that delay is counted as its CPU clock allows.
  [[nodiscard]] Estimate weigh(const Sample& sample) const;
  // The share of the running time so weighed that is still more than the CPU clocks allow.
  [[nodiscard]] double doubt() const { return doubt_; }

 private:
  [[nodiscard]] double later_rounds(const Sample& sample) const;

  const Profile& profile_;
  std::unordered_set<std::uint32_t> system_modules_;
  double period_;
  double doubt_ = 0;
  std::unordered_map<WorkerId, double> idle_shares_;  // Of each worker's delays.
};

}  // namespace fiberscope
