#include <algorithm>

#include "analysis/exports.hpp"
#include "analysis/sections.hpp"

namespace fiberscope {
namespace {

// The format has no escapes, and its readers take a number after the last space for a count.
std::string frame_text(std::string_view name) {
  std::string text = printable(name);
  std::ranges::replace(text, ';', ':');
  const std::size_t last_word = text.find_last_not_of("0123456789.");
  return last_word == std::string::npos || text[last_word] == ' ' ? "[" + text + "]" : text;
}

void collect(const Section& section, const std::string& prefix, Stacks& stacks,
             std::map<std::string, std::uint64_t>& lines) {
  for (const Section& part : section.parts) {
    collect(part, prefix + frame_text("[" + part.label + "]") + ";", stacks, lines);
  }
  for (const WeighedStack& stack : section.stacks) {
    const auto frames = stacks.frames(stack.key);
    std::string line = prefix;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
      (line += frame_text(stacks.name(frame->function))) += ';';
    }
    line.pop_back();
    lines[line] += stack.weight_ns;
  }
}

}  // namespace

void export_collapsed(Output& out, const Selection& selection, const ExportOptions& options) {
  Stacks stacks(selection.profile(), {.mark_losses = true});
  std::map<std::string, std::uint64_t> lines;
  collect(add_up(selection, options.by), "", stacks, lines);
  // Counts are ticks. What rounding leaves over is carried on, so that the total stays right.
  const std::uint64_t period = selection.profile().header.period_ns;
  std::uint64_t carried = 0;
  for (const auto& [line, weight_ns] : lines) {
    carried += weight_ns;
    if (carried >= period) out.print("{} {}\n", line, carried / period);
    carried %= period;
  }
}

}  // namespace fiberscope
