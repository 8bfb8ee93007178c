#include "analysis/markers.hpp"
#include "analysis/reports.hpp"

namespace fiberscope {

void print_timeline(Output& out, const Selection& selection, const TimelineOptions& options) {
  const Profile& profile = selection.profile();
  Stacks stacks(profile, options.legibility.style());
  // A narrow terminal loses the cycles, the tid and the pointer, to leave room for the stack.
  const auto lead_format = fmt::runtime(
      out.room_after(0) >= 130 ? "{:>10} {:>16} {:>6} {:>7} {:>6} {:<14} {:<14} {:<8} {:>8}  "
                               : "{0:>9} {2:>6} {4:>6} {6:<14} {7:<8} {8:>7}  ");
  print_heading(out, selection);
  out.print("\n{}\n",
            out.styled(Style::kFaint, fmt::format(lead_format, "ms", "cycles", "worker", "tid",
                                                  "task", "pointer", "name", "state", "weight") +
                                          "stack, leaf first"));
  const auto print_row = [&](const Sample& sample, std::string_view state,
                             const std::string& weight, const std::string& rest,
                             std::optional<Style> style) {
    const bool tagged = sample.task != TaskId{};
    const std::string name = shown_task(sample) == kUnknownTask
                                 ? task_kind(profile, kUnknownTask)
                                 : printable(profile.task_name(sample.task));
    const std::string lead = fmt::format(
        lead_format,
        fmt::format("{:.3f}", static_cast<double>(profile.time_ns(sample.cycles)) / 1e6),
        static_cast<std::uint64_t>(sample.cycles),
        sample.worker ? fmt::to_string(static_cast<std::uint32_t>(*sample.worker)) : "-",
        sample.worker ? fmt::to_string(profile.worker(*sample.worker).tid) : "-",
        tagged ? fmt::to_string(static_cast<std::uint64_t>(sample.task)) : "-",
        tagged ? fmt::format("{:#x}", profile.task(sample.task).pointer) : "-", fit(name, 14),
        state, weight);
    const std::string label_set = describe_label_set(profile, sample);
    const std::string text = fit(label_set.empty() ? rest : rest + "  " + label_set,
                                 out.room_after(count_characters(lead)));
    out.print("{}{}\n", lead, style ? out.styled(*style, text) : text);
  };
  auto marker = selection.markers().begin();
  const auto print_markers_until = [&](Cycles limit) {
    for (; marker != selection.markers().end() && (*marker)->cycles <= limit; ++marker) {
      const Marker& next = **marker;
      print_row(as_sample(next), "marker",
                next.until ? format_duration(duration_ns(profile, next)) : "-",
                printable(next.name) + (next.fields.empty() ? "" : "  ") + fields_text(next),
                Style::kHeading);
    }
  };
  const auto samples = std::span(selection.samples());
  for (const Sample& sample : samples.first(std::min(options.max_samples, samples.size()))) {
    print_markers_until(sample.cycles);
    print_row(sample, name_of(sample.state), format_duration(sample.weight_ns),
              innermost_frames(stacks, StackKey::of(sample), options.frames),
              sample.dropped() ? std::optional(Style::kWarning) : std::nullopt);
  }
  if (samples.size() > options.max_samples) {
    out.print("and {}\n", format_count(samples.size() - options.max_samples, "later sample"));
  } else {
    print_markers_until(Cycles{UINT64_MAX});
  }
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
