// The ways to show one section of a report.
#pragma once

#include "analysis/reports.hpp"
#include "analysis/sections.hpp"

namespace fiberscope {

struct ViewContext {
  Output& out;
  Stacks& stacks;
  const ReportOptions& options;
};

void print_view(const ViewContext& context, const Section& section);

}  // namespace fiberscope
