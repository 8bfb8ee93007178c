// Adds up the selected samples by group and by stack.
#pragma once

#include "analysis/labels.hpp"
#include "analysis/selection.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {

struct WeighedStack {
  StackKey key;
  std::uint64_t weight_ns = 0;
  std::uint64_t count = 0;
};

struct Section {
  std::string label;
  std::uint64_t weight_ns = 0;
  std::vector<Section> parts;        // By the next dimension.
  std::vector<WeighedStack> stacks;  // Only where there is no next dimension.
};

// Workers and states come in their own order, tasks and names heaviest first.
Section add_up(const Selection& selection, const Grouping& grouping);

}  // namespace fiberscope
