#include <algorithm>

#include "analysis/exports.hpp"
#include "analysis/reports.hpp"
#include "analysis/trace_summary.hpp"

namespace fiberscope {
namespace {

// About a screen for each table.
constexpr std::size_t kMostTraceRows = 20;
constexpr std::array kKinds = {SpanKind::kRunning, SpanKind::kReady, SpanKind::kParked,
                               SpanKind::kUnknown};
constexpr std::array<std::pair<std::string_view, unsigned>, 4> kPercentiles = {
    {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}}};

std::string cell(std::string_view text) { return fmt::format("{:>9}", text); }

std::string cells(const SpanTimes& times) {
  std::string text;
  for (const SpanKind kind : kKinds) {
    text += cell(times.of(kind) == 0 ? "-" : format_duration(times.of(kind)));
  }
  return text;
}

std::string kind_titles() {
  std::string text;
  for (const SpanKind kind : kKinds) text += cell(name_of(kind));
  return text;
}

void print_titles(Output& out, std::string_view heading, const std::string& titles) {
  out.print("\n{}\n{}\n", out.styled(Style::kHeading, heading), out.styled(Style::kFaint, titles));
}

void print_row(Output& out, const std::string& figures, std::string_view subject) {
  out.print("{}  {}\n", figures, fit(subject, out.room_after(figures.size() + 2)));
}

template <typename Row>
std::span<const Row> first_rows(const std::vector<Row>& rows) {
  return std::span(rows).first(std::min(rows.size(), kMostTraceRows));
}

void print_names_left(Output& out, std::size_t names) {
  if (names <= kMostTraceRows) return;
  out.print("and {} (see --json)\n", format_count(names - kMostTraceRows, "more name"));
}

void print_names(Output& out, const std::vector<NameTimes>& names) {
  print_titles(out, "Time by task name", cell("tasks") + kind_titles() + "  name");
  for (const NameTimes& name : first_rows(names)) {
    print_row(out, cell(format_count(name.tasks)) + cells(name.times), name.name);
  }
  print_names_left(out, names.size());
}

void print_percentiles(Output& out, const std::vector<NameTimes>& names,
                       std::vector<std::uint64_t> NameTimes::*times, std::string_view heading,
                       std::string_view counted) {
  std::multimap<std::uint64_t, const NameTimes*, std::greater<>> worst_first;
  for (const NameTimes& name : names) {
    if (!(name.*times).empty()) worst_first.emplace((name.*times).back(), &name);
  }
  if (worst_first.empty()) return;
  std::string titles = cell(counted);
  for (const auto& percentile : kPercentiles) titles += cell(percentile.first);
  print_titles(out, heading, titles + "  name");
  std::size_t rows = 0;
  for (const auto& [worst, name] : worst_first) {
    if (rows++ == kMostTraceRows) break;
    std::string figures = cell(format_count((name->*times).size()));
    for (const auto& percentile : kPercentiles) {
      figures += cell(format_duration(percentile_of(name->*times, percentile.second)));
    }
    print_row(out, figures, name->name);
  }
  print_names_left(out, worst_first.size());
}

void print_totals(Output& out, const Profile& profile, std::string_view heading,
                  std::span<const TaskTimes> tasks) {
  if (tasks.empty()) return;
  print_titles(out, heading, cell("lifetime") + kind_titles() + "  worst delay  task");
  for (const TaskTimes& task : tasks) {
    print_row(out,
              fmt::format("{}{}{:>13}", cell(format_duration(task.times.lifetime_ns())),
                          cells(task.times),
                          task.worst_delay ? format_duration(task.worst_delay_ns()) : "-"),
              task_label(profile, task.task));
  }
}

std::string waking(const Profile& profile, const TaskSpan& span) {
  if (span.woken_by == span.task) return "after it yielded";
  if (span.woken_by == TaskId{}) return "woken from outside any task";
  return "woken by " + task_label(profile, span.woken_by);
}

std::string describe(const Profile& profile, const TaskSpan& span) {
  if (span.kind == SpanKind::kRunning) return "running on " + worker_label(profile, span.worker);
  if (span.kind == SpanKind::kReady) return "ready, " + waking(profile, span);
  const auto wait = profile.waits.find(span.wait);
  if (wait == profile.waits.end()) return std::string(name_of(span.kind));
  return "parked on " + printable(wait->second.reason);
}

double seconds(std::uint64_t ns) { return static_cast<double>(ns) / 1e9; }

// Of a long history, only the part around the task's worst delay is shown.
void print_history(Output& out, const Profile& profile, const TaskStory& story) {
  const std::vector<TaskSpan>& all = story.history;
  const std::size_t count = std::min(all.size(), kMostTraceRows);
  std::size_t worst = 0;
  if (const auto& delay = story.totals.worst_delay) {
    worst = static_cast<std::size_t>(
        std::ranges::lower_bound(all, delay->begin_ns, {}, &TaskSpan::begin_ns) - all.begin());
  }
  const std::size_t first = std::min(worst - std::min(worst, count / 2), all.size() - count);
  print_titles(out,
               count == all.size() ? "Its history"
                                   : fmt::format("Its history: {} of {} (see --json)", count,
                                                 format_count(all.size(), "span")),
               fmt::format("{:>12}{}  state", "at (s)", cell("for")));
  for (const TaskSpan& span : std::span(all).subspan(first, count)) {
    print_row(out,
              fmt::format("{:12.6f}{}", seconds(span.begin_ns),
                          cell(format_duration(span.duration_ns()))),
              describe(profile, span));
  }
}

void print_story(Output& out, const Profile& profile, const TaskStory& story) {
  const TaskId task = story.totals.task;
  const TaskId parent = profile.task(task).parent;
  print_totals(out, profile,
               "About " + task_label(profile, task) +
                   (parent == TaskId{} ? "" : ", made by " + task_label(profile, parent)),
               {&story.totals, 1});
  print_history(out, profile, story);
  const auto& delay = story.totals.worst_delay;
  if (!delay) return;
  print_titles(out,
               fmt::format("While it stood ready for {} from {:.6f} s, {}",
                           format_duration(delay->duration_ns()), seconds(delay->begin_ns),
                           waking(profile, *delay)),
               cell("ran for") + cell("tasks") + "  name");
  for (const Rival& rival : first_rows(story.ran_meanwhile)) {
    print_row(out, cell(format_duration(rival.running_ns)) + cell(format_count(rival.tasks)),
              rival.name);
  }
  print_names_left(out, story.ran_meanwhile.size());
  if (story.idle_meanwhile_ns != 0) {
    out.print("Workers were idle for about {} of it, in all.\n",
              format_duration(story.idle_meanwhile_ns));
  }
}

void write_times(Json& json, const SpanTimes& times) {
  json.field("lifetime_ns", times.lifetime_ns());
  for (const SpanKind kind : kKinds) {
    json.field(fmt::format("{}_ns", name_of(kind)), times.of(kind));
  }
}

void write_percentiles(Json& json, const std::vector<std::uint64_t>& rising_ns) {
  if (rising_ns.empty()) return json.value(std::nullopt);
  json.object([&] {
    for (const auto& [key, percent] : kPercentiles)
      json.field(key, percentile_of(rising_ns, percent));
  });
}

void write_name(Json& json, const NameTimes& name) {
  json.field("name", name.name).field("tasks", name.tasks);
  write_times(json, name.times);
  write_percentiles(json.field("delays", name.delays_ns.size()).key("delay_ns"), name.delays_ns);
  write_percentiles(json.field("ended", name.lifetimes_ns.size()).key("latency_ns"),
                    name.lifetimes_ns);
}

void write_totals(Json& json, const Profile& profile, const TaskTimes& task) {
  json.field("task", task.task).field("task_name", profile.task_name(task.task));
  write_times(json, task.times);
  json.field("worst_delay_ns",
             task.worst_delay ? std::optional(task.worst_delay_ns()) : std::nullopt);
}

void write_story(Json& json, const Profile& profile, const TaskStory& story) {
  write_totals(json, profile, story.totals);
  json.field("parent", task_or_null(profile.task(story.totals.task).parent));
  json.key("history").array([&] {
    for (const TaskSpan& span : story.history) {
      json.object([&] { write_span(json, profile, span); });
    }
  });
  json.key("worst_delay");
  const auto& delay = story.totals.worst_delay;
  if (!delay) return json.value(std::nullopt);
  json.object([&] {
    write_span(json, profile, *delay);
    json.field("idle_ns", story.idle_meanwhile_ns).key("ran_meanwhile").array([&] {
      for (const Rival& rival : story.ran_meanwhile) {
        json.object([&] {
          json.field("name", rival.name).field("tasks", rival.tasks);
          json.field("running_ns", rival.running_ns);
        });
      }
    });
  });
}

void write_trace(Json& json, const Profile& profile, const TraceSummary& summary,
                 const std::optional<TaskStory>& story) {
  json.field("has_wakes", has_wakes(profile)).field("lost_events", profile.status.lost_events);
  json.field("passed_over", summary.passed_over);
  write_warnings(json, profile);
  json.key("names").array([&] {
    for (const NameTimes& name : summary.names) json.object([&] { write_name(json, name); });
  });
  std::vector<TaskTimes> slowest = summary.most_delayed;
  for (const TaskTimes& task : summary.longest_lived) {
    if (std::ranges::count(slowest, task.task, &TaskTimes::task) == 0) slowest.push_back(task);
  }
  json.key("slowest").array([&] {
    for (const TaskTimes& task : slowest) json.object([&] { write_totals(json, profile, task); });
  });
  json.key("task");
  if (!story) return json.value(std::nullopt);
  json.object([&] { write_story(json, profile, *story); });
}

}  // namespace

void print_trace(Output& out, const Selection& selection, const TraceOptions& options) {
  const Profile& profile = selection.profile();
  if (!profile.run.trace) {
    throw UserError("the recording has no trace; make one with fiberscope record --trace");
  }
  const TraceSummary summary = summarize_trace(selection);
  const auto& slowest = summary.most_delayed.empty() ? summary.longest_lived : summary.most_delayed;
  std::optional<TaskStory> story;
  if (options.task || !slowest.empty()) {
    story = tell_story(selection, options.task ? *options.task : slowest.front().task);
  }
  if (options.json) {
    Json json(out);
    return json.object([&] { write_trace(json, profile, summary, story); });
  }

  print_heading(out, selection);
  if (summary.names.empty()) {
    out.write(profile.trace.empty() ? "\nThe trace is empty: no switch was seen.\n"
                                    : "\nNothing in the trace passes the filters.\n");
  } else if (!has_wakes(profile)) {
    out.write(
        "\nThe scheduler reported no wake-ups, so ready cannot be told from parked: both count\n"
        "as parked. An adapter or the hooks add them.\n");
  }
  if (!options.task && !summary.names.empty()) {
    print_names(out, summary.names);
    if (summary.passed_over != 0) {
      out.print(
          "Tasks came too quickly to look for the kinds of {} of them. Those are unnamed unless a\n"
          "sample met them. The latencies are of the others, which were drawn by lot.\n",
          format_count(summary.passed_over));
    }
    print_percentiles(out, summary.names, &NameTimes::lifetimes_ns, "Latency, from creation to end",
                      "tasks");
    print_percentiles(out, summary.names, &NameTimes::delays_ns,
                      "Scheduling delay, from ready to running", "delays");
    print_totals(out, profile, "Longest lifetimes", summary.longest_lived);
    print_totals(out, profile, "Worst delays", summary.most_delayed);
  }
  if (story) print_story(out, profile, *story);
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
