// Adds up the selected samples by group and by stack.
#pragma once

#include "analysis/labels.hpp"
#include "analysis/selection.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {

// In the selection's unit: nanoseconds and attempts, or bytes and an estimate of allocations.
struct Amount {
  std::uint64_t weight = 0;
  double count = 0;

  void operator+=(const Amount& other) {
    weight += other.weight;
    count += other.count;
  }
};

struct WeighedStack {
  StackKey key;
  Amount amount;
};

struct Section {
  std::string label;
  Amount amount;
  std::vector<Section> parts;        // By inner zone, or else by the next dimension.
  std::vector<WeighedStack> stacks;  // Only where there are no parts.
};

// Processes, workers and states come in their own order, and all else heaviest first.
Section add_up(const Selection& selection, const Grouping& grouping);

}  // namespace fiberscope
