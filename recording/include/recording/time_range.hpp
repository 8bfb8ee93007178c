// Clipping to a stretch of time, for a ring's window and for the --from and --to of a report.
#pragma once

#include <algorithm>

#include "recording/events.hpp"

namespace fiberscope {

// From `begin` up to but not including `end`, in nanoseconds or in rounds.
struct TimeRange {
  std::uint64_t begin = 0;
  std::uint64_t end = UINT64_MAX;

  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] std::uint64_t length() const { return empty() ? 0 : end - begin; }
  [[nodiscard]] TimeRange clipped_to(TimeRange limits) const {
    return {std::max(begin, limits.begin), std::min(end, limits.end)};
  }
};

// Makes a sample that has its final weight stand for only those of its rounds that are in `rounds`.
// Returns false, and changes nothing, if there are none.
inline bool clip(Sample& sample, TimeRange rounds, std::uint64_t period_ns) {
  const TimeRange kept = TimeRange{sample.round, sample.round + sample.ticks}.clipped_to(rounds);
  if (kept.empty()) return false;
  const std::uint64_t ticks = kept.length();
  if (ticks == sample.ticks) return true;
  // Each round of an open sample weighs one period, except the first, which may weigh more.
  if (!sample.open) {
    sample.weight_ns = sample.weight_ns / sample.ticks * ticks;
  } else if (kept.begin == sample.round) {
    sample.weight_ns -= (sample.ticks - ticks) * period_ns;
  } else {
    sample.weight_ns = ticks * period_ns;
  }
  sample.round = kept.begin;
  sample.ticks = ticks;
  return true;
}

}  // namespace fiberscope
