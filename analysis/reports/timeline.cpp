#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

std::string innermost_frames(Stacks& stacks, const Sample& sample, std::size_t count) {
  const auto frames = stacks.frames(StackKey::of(sample));
  std::string text;
  for (const StackFrame& frame : frames.first(std::min(count, frames.size()))) {
    if (!text.empty()) text += " < ";
    text += printable(stacks.name(frame.function));
  }
  return text;
}

}  // namespace

void print_timeline(Output& out, const Selection& selection, const TimelineOptions& options) {
  const Profile& profile = selection.profile();
  Stacks stacks(profile, options.legibility.style());
  // A narrow terminal loses the cycles, the tid and the pointer, to leave room for the stack.
  const auto lead_format = fmt::runtime(
      out.room_after(0) >= 130 ? "{:>10} {:>16} {:>6} {:>7} {:>6} {:<14} {:<14} {:<8} {:>8}  "
                               : "{0:>9} {2:>6} {4:>6} {6:<14} {7:<8} {8:>7}  ");
  print_heading(out, selection);
  out.print("\n{}\n", out.styled(Output::Style::kFaint,
                                 fmt::format(lead_format, "ms", "cycles", "worker", "tid", "task",
                                             "pointer", "name", "state", "weight") +
                                     "stack, leaf first"));
  const auto samples = std::span(selection.samples());
  for (const Sample& sample : samples.first(std::min(options.max_samples, samples.size()))) {
    const bool tagged = sample.task != TaskId{};
    const std::string lead = fmt::format(
        lead_format,
        fmt::format("{:.3f}", static_cast<double>(profile.time_ns(sample.cycles)) / 1e6),
        static_cast<std::uint64_t>(sample.cycles),
        sample.worker ? fmt::to_string(static_cast<std::uint32_t>(*sample.worker)) : "-",
        sample.worker ? fmt::to_string(profile.worker(*sample.worker).tid) : "-",
        tagged ? fmt::to_string(static_cast<std::uint64_t>(sample.task)) : "-",
        tagged ? fmt::format("{:#x}", profile.task(sample.task).pointer) : "-",
        fit(printable(profile.task_name(sample.task)), 14), name_of(sample.state),
        format_duration(sample.weight_ns));
    const std::string stack = fit(innermost_frames(stacks, sample, options.frames),
                                  out.room_after(count_characters(lead)));
    out.print("{}{}\n", lead,
              sample.dropped() ? out.styled(Output::Style::kWarning, stack) : stack);
  }
  if (samples.size() > options.max_samples) {
    out.print("and {}\n", format_count(samples.size() - options.max_samples, "later sample"));
  }
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
