// The trace as stretches of time, less the shortest where there are more than a page should hold.
#pragma once

#include <map>

#include "analysis/trace.hpp"

namespace fiberscope {

inline constexpr std::size_t kMostSlices = 1'000'000;

// What a task's slices of one kind that were left out add up to.
struct Omitted {
  std::uint64_t time_ns = 0;
  std::uint64_t delays = 0;
};

struct Slices {
  // By beginning. A gap in a worker's events is an unknown span of no task, on that worker.
  std::vector<TaskSpan> rows;
  std::uint64_t shortest_ns = 0;  // Tasks' spans that are shorter than this were left out.
  std::map<std::pair<TaskId, SpanKind>, Omitted> omitted;
};

// The longest are kept, since a long wait or turn is what a reader looks for.
Slices make_slices(const Selection& selection);

}  // namespace fiberscope
