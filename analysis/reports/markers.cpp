#include "analysis/markers.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/exports.hpp"
#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

// A program may make up names without end. --json has them all.
constexpr std::size_t kMostMarkerRows = 100;
// How many of the heaviest names also get details, which take several lines each.
constexpr std::size_t kMostInFull = 10;

// The markers of one name.
struct Kind {
  std::string_view name;
  std::uint64_t count = 0;
  std::uint64_t total_ns = 0;
  std::vector<std::uint64_t> durations;  // Of the intervals, rising.
  const Marker* longest = nullptr;

  // By nearest rank.
  [[nodiscard]] std::optional<std::uint64_t> percentile(std::size_t percent) const {
    if (durations.empty()) return std::nullopt;
    return durations[(durations.size() * percent + 99) / 100 - 1];
  }
};

// The most time first.
std::vector<Kind> kinds_of(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::map<std::string_view, Kind> by_name;
  for (const Marker* marker : selection.markers()) {
    Kind& kind = by_name[marker->name];
    ++kind.count;
    if (!marker->until) continue;
    const std::uint64_t ns = kind.durations.emplace_back(duration_ns(profile, *marker));
    kind.total_ns += ns;
    if (kind.longest == nullptr || ns > duration_ns(profile, *kind.longest)) kind.longest = marker;
  }
  std::vector<Kind> kinds;
  for (auto& [name, kind] : by_name) {
    std::ranges::sort(kind.durations);
    kinds.emplace_back(std::move(kind)).name = name;
  }
  std::ranges::stable_sort(kinds, std::greater{},
                           [](const Kind& kind) { return std::pair(kind.total_ns, kind.count); });
  return kinds;
}

// The first three are of the finite values, and NaN if there are none.
struct Levels {
  double least = NAN;
  double mean = NAN;
  double most = NAN;
  double last = NAN;
};

// What a counter did during a pause is unknown. Of several processes, it is not known whose that
// was.
std::uint64_t unpaused_ns(const Selection& selection, std::uint64_t from, std::uint64_t to) {
  std::uint64_t ns = to - from;
  if (selection.processes().size() != 1) return ns;
  for (const auto& pause : selection.profile().pauses) {
    ns -= std::min(ns, TimeRange{pause.first, pause.second}.clipped_to({from, to}).length());
  }
  return ns;
}

Levels levels_of(const Selection& selection, const Counter& counter) {
  Levels levels{.last = counter.points.back().value};
  long double area = 0;
  std::uint64_t time_ns = 0;
  for (const Counter::Point& point : counter.points) {
    if (!std::isfinite(point.value)) continue;
    const std::uint64_t until =
        &point == &counter.points.back() ? counter.end_ns : (&point + 1)->time_ns;
    levels.least = std::fmin(levels.least, point.value);
    levels.most = std::fmax(levels.most, point.value);
    const std::uint64_t held_ns = unpaused_ns(selection, point.time_ns, until);
    area += static_cast<long double>(point.value) * static_cast<long double>(held_ns);
    time_ns += held_ns;
    levels.mean =
        time_ns == 0 ? point.value : static_cast<double>(area / static_cast<long double>(time_ns));
  }
  return levels;
}

void write_kind(Json& json, JsonEvents& events, const Kind& kind) {
  json.field("name", kind.name)
      .field("count", kind.count)
      .field("intervals", kind.durations.size());
  json.field("total_ns", kind.total_ns).field("median_ns", kind.percentile(50));
  json.field("p99_ns", kind.percentile(99)).field("max_ns", kind.percentile(100)).key("longest");
  if (kind.longest == nullptr) return json.value(std::nullopt);
  json.object([&] { events.write(json, *kind.longest); });
}

void write_counter(Json& json, const Selection& selection, const Counter& counter) {
  const Levels levels = levels_of(selection, counter);
  json.field("name", counter.name)
      .field("pid", counter.process->pid)
      .field("values", counter.points.size());
  json.field("min", levels.least)
      .field("mean", levels.mean)
      .field("max", levels.most)
      .field("last", levels.last);
}

void write_all(Output& out, const Selection& selection, bool list) {
  Json json(out);
  JsonEvents events(selection);
  json.object([&] {
    json.key("markers").array([&] {
      for (const Kind& kind : kinds_of(selection))
        json.object([&] { write_kind(json, events, kind); });
    });
    json.key("counters").array([&] {
      for (const Counter& counter : counters_of(selection))
        json.object([&] { write_counter(json, selection, counter); });
    });
    json.field("lost", selection.profile().status.lost_markers);
    write_warnings(json, selection.profile());
    if (!list) return;
    json.key("list").array([&] {
      for (const Marker* marker : selection.markers())
        json.object([&] { events.write(json, *marker); });
    });
  });
}

void print_line(Output& out, const std::string& lead, std::string_view rest) {
  out.print("{}{}\n", lead, fit(rest, out.room_after(count_characters(lead))));
}

void print_rest(Output& out, std::size_t rows) {
  if (rows > kMostMarkerRows)
    out.print("and {} (see --json)\n", format_count(rows - kMostMarkerRows, "more name"));
}

void print_longest(Output& out, Stacks& stacks, const Marker& marker) {
  const Profile& profile = stacks.profile();
  const bool moved = marker.end_worker != marker.worker;
  const std::string title =
      fmt::format("longest {}: {} from {:.3f} s, {} on {}{}", printable(marker.name),
                  format_duration(duration_ns(profile, marker)),
                  static_cast<double>(signed_time_ns(profile, marker.cycles)) / 1e9,
                  task_label(profile, marker.task), worker_label(profile, marker.worker),
                  moved ? ", then " + worker_label(profile, marker.end_worker) : "");
  out.print("\n{}\n", out.styled(Style::kHeading, fit(title, out.room_after(0))));
  for (const std::string& text :
       {fields_text(marker), describe_label_set(profile, as_sample(marker))}) {
    if (!text.empty()) print_line(out, "  ", text);
  }
  if (marker.stack != StackId::kEmpty) print_stack(out, stacks, StackKey::of(marker));
}

void print_kinds(Output& out, const Selection& selection, Stacks& stacks) {
  constexpr std::string_view kLead = "{:>11} {:>9} {:>9} {:>9} {:>9}  ";
  const std::vector<Kind> kinds = kinds_of(selection);
  out.print("\n{}\n", out.styled(Style::kFaint,
                                 fmt::format(kLead, "count", "total", "median", "p99", "longest") +
                                     "marker"));
  for (const Kind& kind : std::span(kinds).first(std::min(kinds.size(), kMostMarkerRows))) {
    const auto cell = [&](std::optional<std::uint64_t> ns) {
      return kind.durations.empty() ? "-" : format_duration(*ns);
    };
    print_line(
        out,
        fmt::format(kLead, format_count(kind.count), cell(kind.total_ns), cell(kind.percentile(50)),
                    cell(kind.percentile(99)), cell(kind.percentile(100))),
        printable(kind.name));
  }
  print_rest(out, kinds.size());
  for (const Kind& kind : std::span(kinds).first(std::min(kinds.size(), kMostInFull))) {
    if (kind.longest != nullptr) print_longest(out, stacks, *kind.longest);
  }
}

void print_list(Output& out, const Selection& selection, Stacks& stacks) {
  constexpr std::string_view kLead = "{:>10} {:>9} {:>6} {:>6} {:<14} ";
  const Profile& profile = selection.profile();
  out.print("\n{}\n",
            out.styled(Style::kFaint,
                       fmt::format(kLead, "ms", "duration", "worker", "task", "name") + "marker"));
  for (const Marker* marker : selection.markers()) {
    std::string text = printable(marker->name);
    for (const std::string& part :
         {fields_text(*marker), describe_label_set(profile, as_sample(*marker))}) {
      if (!part.empty()) text += "  " + part;
    }
    if (marker->stack != StackId::kEmpty)
      text += "  at " + innermost_frames(stacks, StackKey::of(*marker), 3);
    print_line(
        out,
        fmt::format(
            kLead,
            fmt::format("{:.3f}",
                        static_cast<double>(signed_time_ns(profile, marker->cycles)) / 1e6),
            marker->until ? format_duration(duration_ns(profile, *marker)) : "-",
            marker->worker ? fmt::to_string(static_cast<std::uint32_t>(*marker->worker)) : "-",
            marker->task != TaskId{} ? fmt::to_string(static_cast<std::uint64_t>(marker->task))
                                     : "-",
            fit(printable(profile.task_name(marker->task)), 14)),
        text);
  }
}

void print_counters(Output& out, const Selection& selection) {
  constexpr std::string_view kLead = "{:>11} {:>12} {:>12} {:>12} {:>12}  ";
  const std::vector<Counter> counters = counters_of(selection);
  if (counters.empty()) return;
  out.print("\n{}\n",
            out.styled(Style::kFaint,
                       fmt::format(kLead, "values", "min", "mean", "max", "last") + "counter"));
  for (const Counter& counter :
       std::span(counters).first(std::min(counters.size(), kMostMarkerRows))) {
    const Levels levels = levels_of(selection, counter);
    print_line(out,
               fmt::format(kLead, format_count(counter.points.size()), format_number(levels.least),
                           format_number(levels.mean), format_number(levels.most),
                           format_number(levels.last)),
               counter_label(selection, counter));
  }
  print_rest(out, counters.size());
}

}  // namespace

void print_markers(Output& out, const Selection& selection, const MarkersOptions& options) {
  if (options.json) return write_all(out, selection, options.list);
  const Profile& profile = selection.profile();
  Stacks stacks(profile, options.legibility.style());
  print_heading(out, selection);
  if (selection.markers().empty()) {
    out.write(profile.markers.empty() ? "\nThe recording has no markers.\n"
                                      : "\nNo marker passes the filters.\n");
  } else {
    (options.list ? print_list : print_kinds)(out, selection, stacks);
  }
  print_counters(out, selection);
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
