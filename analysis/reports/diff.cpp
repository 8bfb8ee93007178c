#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/comparison.hpp"
#include "analysis/json.hpp"

namespace fiberscope {
namespace {

constexpr std::string_view kChangeLead = "{:<7} {:>8} {:>8} {:>9} {:>6} {:>8}  ";

std::string signed_duration(const Change& change) {
  if (change.size_ns() == 0) return "0";
  return (change.after_ns > change.before_ns ? "+" : "-") + format_duration(change.size_ns());
}

std::string ratio(const Change& change) {
  if (change.before_ns == 0) return "new";
  if (change.after_ns == 0) return "gone";
  const double factor =
      static_cast<double>(change.after_ns) / static_cast<double>(change.before_ns);
  return factor < 10 ? fmt::format("{:+.0f}%", 100 * (factor - 1)) : fmt::format("{:.0f}x", factor);
}

void print_change(Output& out, const Change& change) {
  const std::string lead =
      fmt::format(kChangeLead, name_of(change.verdict), format_duration(change.before_ns),
                  format_duration(change.after_ns), signed_duration(change), ratio(change),
                  format_duration(change.noise_ns));
  const Style style = !change.is_finding()               ? Style::kFaint
                      : change.verdict == Verdict::kGrew ? Style::kBad
                                                         : Style::kGood;
  out.print("{}\n",
            out.styled(style, lead + fit(printable(change.name), out.room_after(lead.size()))));
}

// Every finding, and the largest few of the rest.
void print_changes(Output& out, const char* title, const std::vector<Change>& changes) {
  // Enough to show how large the changes are that were taken for noise.
  constexpr std::size_t kOthers = 5;
  out.print("\n{}\n", out.styled(Style::kHeading, fmt::format(kChangeLead, "", "before", "after",
                                                              "change", "", "noise") +
                                                      title));
  const auto findings =
      static_cast<std::size_t>(std::ranges::count_if(changes, &Change::is_finding));
  const std::size_t shown = std::min(changes.size(), findings + kOthers);
  for (const Change& change : std::span(changes).first(shown)) print_change(out, change);
  if (shown < changes.size()) {
    out.print("{}\n", out.styled(Style::kFaint, fmt::format("and {} with no finding",
                                                            format_count(changes.size() - shown))));
  }
}

void print_side(Output& out, std::string_view which, const Selection& selection) {
  const Profile& profile = selection.profile();
  const std::string lead =
      fmt::format("{:<7} pid {}, {} at {:g} Hz, ", which, profile.header.pid,
                  format_duration(profile.duration_ns()), profile.run.requested_hz);
  out.print("{}{}\n", lead,
            fit(printable(ProcessInfo::of(profile).command), out.room_after(lead.size())));
}

std::string states_of(const Filter& filter) {
  std::vector<std::string_view> names;
  for (unsigned state = 0; state < static_cast<unsigned>(SampleState::kCount); ++state) {
    if ((filter.states >> state & 1U) != 0)
      names.push_back(name_of(static_cast<SampleState>(state)));
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

void print_conclusion(Output& out, const Comparison& comparison) {
  const std::size_t findings = comparison.finding_count();
  out.print("\n{}\n", findings != 0 ? format_count(findings, "finding") + "."
                      : comparison.all.verdict == Verdict::kNoise
                          ? "No finding: every difference is within sampling noise."
                          : "No finding: the total changed, but nothing more than the rest.");
}

void write_change(Json& json, const Change& change) {
  json.object([&] {
    json.field("name", change.name).field("verdict", name_of(change.verdict));
    json.field("before_ns", change.before_ns).field("after_ns", change.after_ns);
    json.field("noise_ns", change.noise_ns);
  });
}

using Sides = std::array<std::pair<std::string_view, const Profile*>, 2>;

void write_comparison(Output& out, const Comparison& comparison, const Sides& sides) {
  Json json(out);
  const auto list = [&](const char* name, const std::vector<Change>& changes) {
    json.key(name).array([&] {
      for (const Change& change : changes) write_change(json, change);
    });
  };
  json.object([&] {
    json.field("findings", comparison.finding_count());
    write_change(json.key("all"), comparison.all);
    list("self", comparison.self);
    list("total", comparison.total);
    list("task_names", comparison.task_names);
    json.key("warnings").array([&] {
      for (const auto& [prefix, profile] : sides) {
        for (const std::string& text : warnings_about(*profile))
          json.value(std::string(prefix) + text);
      }
    });
  });
}

}  // namespace

void print_diff(Output& out, const Selection& before, const Selection& after,
                const DiffOptions& options) {
  Comparison comparison = compare(before, after, options);
  const Sides sides = {{{"before: ", &before.profile()}, {"after: ", &after.profile()}}};
  if (options.json) return write_comparison(out, comparison, sides);
  print_side(out, "before", before);
  print_side(out, "after", after);
  comparison.all.name = states_of(before.filter());
  print_changes(out, "all time", {comparison.all});
  print_changes(out, "function, self", comparison.self);
  print_changes(out, "function, total", comparison.total);
  print_changes(out, "task name", comparison.task_names);
  print_conclusion(out, comparison);
  // A smaller share is usual on any shared machine, and is only counted into the noise.
  if (comparison.doubt >= 0.2) {
    out.print("{}\n", out.styled(Style::kWarning,
                                 fmt::format("the machine was busy: workers waited for a core in "
                                             "{:.0f}% of a run, which adds to the noise",
                                             100 * comparison.doubt)));
  }
  for (const auto& [prefix, profile] : sides) {
    print_warnings(out, *profile, prefix);
    print_counts(out, *profile, prefix);
  }
}

}  // namespace fiberscope
