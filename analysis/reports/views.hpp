// The ways to show one section of a report.
#pragma once

#include "analysis/reports.hpp"
#include "analysis/sections.hpp"

namespace fiberscope {

class SourceFiles;

struct ViewContext {
  Output& out;
  Stacks& stacks;
  const ReportOptions& options;
  const std::vector<bool>& chosen;  // By function: those that the callers or source view is about.
  SourceFiles& sources;
  bool of_bytes;
};

void print_top_down(const ViewContext& context, const Section& section);
void print_bottom_up(const ViewContext& context, const Section& section);
void print_callers(const ViewContext& context, const Section& section);
void print_flat(const ViewContext& context, const Section& section);
void print_lines(const ViewContext& context, const Section& section);
void print_level(const ViewContext& context, const Section& section);
void print_source(const ViewContext& context, const Section& section);

// In place of all sections: the whole of `report --phases`, and the part that any report has.
void print_phases(Output& out, const Selection& selection, const ReportOptions& options);
void print_phase_shares(Output& out, const Selection& selection);

// What rows have in common: two shares of the section, the amount of the first, and a function.
std::uint64_t least_weight(const ViewContext& context, const Section& section);
std::string format_weight(Weight weight);
std::string amount_titles(const ViewContext& context);
std::string amount_cells(const ViewContext& context, Amount amount);
void print_titles(const ViewContext& context, std::string_view first, std::string_view second,
                  std::string_view subject = "function");
std::string figures(const ViewContext& context, Amount first, Amount second,
                    const Section& section);
void print_row(const ViewContext& context, const std::string& lead, const StackFrame& frame);

// Own and total amount, where a stack that passes several times counts once.
struct Tally {
  Amount self;
  Amount total;
  const WeighedStack* counted = nullptr;

  void add(const WeighedStack& stack, bool is_leaf) {
    if (is_leaf) self += stack.amount;
    if (counted != &stack) total += stack.amount;
    counted = &stack;
  }
};

}  // namespace fiberscope
