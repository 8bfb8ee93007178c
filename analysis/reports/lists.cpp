#include <algorithm>
#include <tuple>

#include "call_tree.hpp"
#include "views.hpp"

namespace fiberscope {
namespace {

struct Row {
  Tally tally;
  StackFrame any;
  LineWeights lines;  // Of the weight in the first column.

  [[nodiscard]] StackFrame frame() const { return lines.empty() ? any : lines.heaviest(); }
};

// `row_of` numbers the rows densely.
template <typename RowOf>
std::vector<Row> tally_rows(const ViewContext& context, const Section& section, RowOf row_of) {
  std::vector<Row> rows;
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = context.stacks.frames(stack.key);
    for (const StackFrame& frame : frames) {
      const std::size_t index = row_of(frame);
      if (index >= rows.size()) rows.resize(index + 1);
      Row& row = rows[index];
      if (row.tally.counted == nullptr) row.any = frame;
      row.tally.add(stack, &frame == frames.data());
      if (&frame == frames.data()) row.lines.add(frame, stack.amount.weight);
    }
  }
  return rows;
}

void sort_rows(std::vector<Row>& rows, std::uint64_t least, bool by_own_weight) {
  std::erase_if(rows, [&](const Row& row) {
    return row.tally.counted == nullptr || row.tally.total.weight < least;
  });
  std::ranges::stable_sort(rows, std::greater{}, [&](const Row& row) {
    return std::pair(by_own_weight ? row.tally.self.weight : 0, row.tally.total.weight);
  });
}

}  // namespace

void print_flat(const ViewContext& context, const Section& section) {
  auto rows = tally_rows(context, section, [](const StackFrame& frame) { return frame.function; });
  sort_rows(rows, least_weight(context, section), true);
  print_titles(context, "self", "total");
  for (const Row& row : rows) {
    print_row(context, figures(context, row.tally.self, row.tally.total, section), row.frame());
  }
}

void print_lines(const ViewContext& context, const Section& section) {
  std::map<std::tuple<FunctionId, std::uint32_t, std::uint32_t>, std::size_t> numbers;
  std::vector<std::size_t> by_site;
  auto rows = tally_rows(context, section, [&](const StackFrame& frame) {
    if (frame.site >= by_site.size()) by_site.resize(frame.site + 1);
    std::size_t& number = by_site[frame.site];
    if (number == 0) {
      number = numbers.try_emplace({frame.function, frame.file, frame.line}, numbers.size() + 1)
                   .first->second;
    }
    return number;
  });
  sort_rows(rows, least_weight(context, section), true);
  Output& out = context.out;
  print_titles(context, "self", "total", "line");
  for (const Row& row : rows) {
    const std::string lead = figures(context, row.tally.self, row.tally.total, section);
    const std::string place = context.stacks.place(row.any);
    const std::string name = printable(context.stacks.name(row.any.function));
    out.print("{}{}\n", lead,
              fit(place.empty() ? name : place + "  " + name, out.room_after(lead.size())));
  }
}

void print_level(const ViewContext& context, const Section& section) {
  const std::size_t level = context.options.level;
  std::vector<Row> rows;
  Amount shallower;
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = context.stacks.frames(stack.key);
    const bool dropped = stack.key.drop != DropReason::kNone;
    if (frames.size() < level && !dropped) {
      shallower += stack.amount;
      continue;
    }
    const StackFrame& frame = frames[dropped ? 0 : frames.size() - level];
    rows.resize(context.stacks.function_count());
    rows[frame.function].tally.add(stack, &frame == frames.data());
    rows[frame.function].lines.add(frame, stack.amount.weight);
  }
  sort_rows(rows, least_weight(context, section), false);
  print_titles(context, "total", "self", fmt::format("function at depth {}", level));
  for (const Row& row : rows) {
    print_row(context, figures(context, row.tally.total, row.tally.self, section), row.frame());
  }
  if (shallower.weight != 0) {
    context.out.print("{}{}\n", figures(context, shallower, {}, section),
                      context.out.styled(Style::kFaint, "[shallower stacks]"));
  }
}

}  // namespace fiberscope
