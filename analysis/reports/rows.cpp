#include <cmath>

#include "views.hpp"

namespace fiberscope {

std::uint64_t least_weight(const ViewContext& context, const Section& section) {
  return static_cast<std::uint64_t>(
      std::ceil(static_cast<double>(section.amount.weight) * context.options.least_percent / 100));
}

std::string format_weight(Weight weight) {
  return weight.unit == Weight::Unit::kBytes ? format_bytes(weight.value)
                                             : format_duration(weight.value);
}

std::string amount_titles(const ViewContext& context) {
  return context.of_bytes ? fmt::format("{:>9} {:>13}", "bytes", "allocations")
                          : fmt::format("{:>9}", "time");
}

std::string amount_cells(const ViewContext& context, Amount amount) {
  return context.of_bytes ? fmt::format("{:>9} {:>13}", format_bytes(amount.weight),
                                        format_estimate(amount.count))
                          : fmt::format("{:>9}", format_duration(amount.weight));
}

void print_titles(const ViewContext& context, std::string_view first, std::string_view second,
                  std::string_view subject) {
  const std::string titles =
      fmt::format("{:>7} {:>6} {}  {}", first, second, amount_titles(context), subject);
  context.out.print("{}\n", context.out.styled(Style::kFaint, titles));
}

std::string figures(const ViewContext& context, Amount first, Amount second,
                    const Section& section) {
  return fmt::format("{:>7} {:>6} {}  ", format_share(first.weight, section.amount.weight),
                     format_share(second.weight, section.amount.weight),
                     amount_cells(context, first));
}

// If the line is too long, the file and line are left out before the name is cut.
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

}  // namespace fiberscope
