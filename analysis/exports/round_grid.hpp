// Lays a track's samples on the grid of rounds, for formats in which a sample has no weight.
//
// A worker's sample can have the weight of rounds other than its own: those that waited for a
// stack. They are left empty on the worker, so the extra weight goes into the gaps nearby.
#pragma once

#include <vector>

#include "tracks.hpp"

namespace fiberscope {

struct Stretch {
  Round begin = 0;
  Round end = 0;
  const Sample* sample = nullptr;
};

// In order, and with no overlap.
std::vector<Stretch> lay_on_grid(const Track& track, std::uint64_t period_ns);

}  // namespace fiberscope
