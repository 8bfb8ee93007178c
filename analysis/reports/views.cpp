#include "views.hpp"

#include <algorithm>
#include <cmath>

#include "call_tree.hpp"

namespace fiberscope {
namespace {

using Style = Output::Style;

std::uint64_t least_weight(const ViewContext& context, const Section& section) {
  return static_cast<std::uint64_t>(
      std::ceil(static_cast<double>(section.weight_ns) * context.options.least_percent / 100));
}

// The place is given up before the name is cut.
void print_row(const ViewContext& context, const std::string& lead, const StackFrame& frame) {
  Output& out = context.out;
  const std::size_t room = out.room_after(count_characters(lead));
  const std::string name = fit(printable(context.stacks.name(frame.function)), room);
  std::string place = context.stacks.place(frame);
  if (frame.inlined) place += place.empty() ? "(inlined)" : " (inlined)";
  if (!place.empty()) place.insert(0, "  ");
  if (count_characters(name) + count_characters(place) > room) place.clear();
  out.print("{}{}{}\n", lead,
            name.starts_with("[dropped") ? out.styled(Style::kWarning, name) : name,
            out.styled(Style::kFaint, place));
}

std::string figures(std::uint64_t first, std::uint64_t second, const Section& section) {
  return fmt::format("{:>7} {:>6} {:>9}  ", format_share(first, section.weight_ns),
                     format_share(second, section.weight_ns), format_duration(first));
}

void print_titles(Output& out, std::string_view first, std::string_view second) {
  out.print("{}\n", out.styled(Style::kFaint,
                               fmt::format("{:>7} {:>6} {:>9}  function", first, second, "time")));
}

// A callee that has no sibling is not indented further, or deep stacks would leave the screen.
void print_tree(const ViewContext& context, const Section& section, const CallTree& tree) {
  struct Row {
    std::uint32_t node;
    std::size_t depth;
    std::string lead;
    std::string lead_below;
  };
  std::vector<Row> pending = {{0, 0, "", ""}};
  while (!pending.empty()) {
    const Row row = std::move(pending.back());
    pending.pop_back();
    const CallTree::Node& node = tree.node(row.node);
    if (row.node != 0) {
      print_row(context, figures(node.total_ns, node.self_ns, section) + row.lead,
                node.lines.heaviest());
    }
    if (row.depth == context.options.max_depth) continue;
    const auto children = tree.heaviest_children(row.node, least_weight(context, section));
    for (auto child = children.rbegin(); child != children.rend(); ++child) {
      const bool alone = children.size() == 1;
      const bool last = child == children.rbegin();
      pending.push_back({*child, row.depth + 1,
                         row.lead_below + (alone  ? ""
                                           : last ? "└ "
                                                  : "├ "),
                         row.lead_below + (alone  ? ""
                                           : last ? "  "
                                                  : "│ ")});
    }
  }
}

void print_top_down(const ViewContext& context, const Section& section) {
  CallTree tree;
  std::vector<StackFrame> path;
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = context.stacks.frames(stack.key);
    path.assign(frames.rbegin(), frames.rend());
    tree.add(path, stack.weight_ns);
  }
  print_titles(context.out, "total", "self");
  print_tree(context, section, tree);
}

void print_flat(const ViewContext& context, const Section& section) {
  struct Row {
    std::uint64_t self_ns = 0;
    std::uint64_t total_ns = 0;
    const WeighedStack* counted = nullptr;  // A recursive function counts once for each stack.
    StackFrame any;
    LineWeights own_lines;
  };
  std::vector<Row> rows;
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = context.stacks.frames(stack.key);
    rows.resize(context.stacks.function_count());
    rows[frames[0].function].self_ns += stack.weight_ns;
    rows[frames[0].function].own_lines.add(frames[0], stack.weight_ns);
    for (const StackFrame& frame : frames) {
      Row& row = rows[frame.function];
      if (row.counted == &stack) continue;
      row.counted = &stack;
      row.total_ns += stack.weight_ns;
      row.any = frame;
    }
  }
  const std::uint64_t least = least_weight(context, section);
  std::erase_if(rows,
                [&](const Row& row) { return row.counted == nullptr || row.total_ns < least; });
  std::ranges::stable_sort(rows, std::greater{},
                           [](const Row& row) { return std::pair(row.self_ns, row.total_ns); });
  print_titles(context.out, "self", "total");
  for (const Row& row : rows) {
    print_row(context, figures(row.self_ns, row.total_ns, section),
              row.self_ns != 0 ? row.own_lines.heaviest() : row.any);
  }
}

}  // namespace

void print_view(const ViewContext& context, const Section& section) {
  switch (context.options.view) {
    case View::kTree: return print_top_down(context, section);
    case View::kFlat: return print_flat(context, section);
  }
}

}  // namespace fiberscope
