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
};

void print_top_down(const ViewContext& context, const Section& section);
void print_bottom_up(const ViewContext& context, const Section& section);
void print_callers(const ViewContext& context, const Section& section);
void print_flat(const ViewContext& context, const Section& section);
void print_lines(const ViewContext& context, const Section& section);
void print_level(const ViewContext& context, const Section& section);
void print_source(const ViewContext& context, const Section& section);

// What rows have in common: two shares of the section, the time of the first, and a function.
std::uint64_t least_weight(const ViewContext& context, const Section& section);
void print_titles(Output& out, std::string_view first, std::string_view second,
                  std::string_view subject = "function");
std::string figures(std::uint64_t first_ns, std::uint64_t second_ns, const Section& section);
void print_row(const ViewContext& context, const std::string& lead, const StackFrame& frame);

// Own and total time, where a stack that passes several times counts once.
struct Tally {
  std::uint64_t self_ns = 0;
  std::uint64_t total_ns = 0;
  const WeighedStack* counted = nullptr;

  void add(const WeighedStack& stack, bool is_leaf) {
    if (is_leaf) self_ns += stack.weight_ns;
    if (counted != &stack) total_ns += stack.weight_ns;
    counted = &stack;
  }
};

}  // namespace fiberscope
