#include <cmath>

#include "views.hpp"

namespace fiberscope {

using Style = Output::Style;

std::uint64_t least_weight(const ViewContext& context, const Section& section) {
  return static_cast<std::uint64_t>(
      std::ceil(static_cast<double>(section.weight_ns) * context.options.least_percent / 100));
}

void print_titles(Output& out, std::string_view first, std::string_view second,
                  std::string_view subject) {
  out.print("{}\n", out.styled(Style::kFaint, fmt::format("{:>7} {:>6} {:>9}  {}", first, second,
                                                          "time", subject)));
}

std::string figures(std::uint64_t first_ns, std::uint64_t second_ns, const Section& section) {
  return fmt::format("{:>7} {:>6} {:>9}  ", format_share(first_ns, section.weight_ns),
                     format_share(second_ns, section.weight_ns), format_duration(first_ns));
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

}  // namespace fiberscope
