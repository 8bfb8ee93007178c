#include <fmt/ranges.h>

#include <algorithm>
#include <system_error>
#include <unordered_set>

#include "../loop_frames.hpp"
#include "analysis/blind_spots.hpp"
#include "analysis/json.hpp"
#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

// Of processes and of workers, so that the heading does not push the report off the screen.
constexpr std::size_t kMostRows = 32;

struct Usage {
  std::uint64_t in_tasks = 0;
  std::uint64_t on_own_stack = 0;
  std::uint64_t sleeping = 0;
  std::uint64_t dropped = 0;

  [[nodiscard]] std::uint64_t running() const { return in_tasks + on_own_stack; }
  [[nodiscard]] std::uint64_t total() const { return running() + sleeping + dropped; }
};

std::map<WorkerId, Usage> usage_of(const Selection& selection) {
  // Workers' own stacks are few. Looking each sample up among all tasks would miss the cache.
  std::unordered_set<TaskId> own_stacks;
  for (const auto& [id, task] : selection.profile().tasks) {
    if (task.is_thread) own_stacks.insert(id);
  }
  std::unordered_map<WorkerId, Usage> workers;
  for (const Sample& sample : selection.samples()) {
    if (!sample.worker) continue;
    Usage& usage = workers[*sample.worker];
    if (sample.dropped()) {
      usage.dropped += sample.weight_ns;
    } else if (sample.state == SampleState::kSleeping) {
      usage.sleeping += sample.weight_ns;
    } else {
      (own_stacks.contains(sample.task) ? usage.on_own_stack : usage.in_tasks) += sample.weight_ns;
    }
  }
  return {workers.begin(), workers.end()};
}

}  // namespace

void print_heading(Output& out, const Profile& profile) {
  const std::string command = printable(fmt::format("{}", fmt::join(profile.run.command, " ")));
  out.print("{}\n", out.styled(Style::kHeading, fit(command, out.room_after(0))));
  if (profile.run.capture == RunInfo::kCore || profile.run.capture == RunInfo::kMoment) {
    return out.print(
        "pid {}, {}{}\n", profile.header.pid,
        profile.run.capture == RunInfo::kCore ? "from a core file" : "read from outside",
        profile.status.from_registry ? ", with fiberscope's registry" : "");
  }
  out.print("pid {}, {} at {:g} Hz, {}{}\n", profile.header.pid,
            format_duration(profile.duration_ns()), profile.run.requested_hz,
            profile.run.all_tasks ? "all tasks" : "running tasks",
            profile.run.threads.empty() ? "" : ", threads " + printable(profile.run.threads));
}

void print_heading(Output& out, const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto& processes = selection.processes();
  if (processes.size() == 1) return print_heading(out, profile);
  out.print("{}\n\n",
            out.styled(Style::kHeading, fmt::format("{} recordings over {}", processes.size(),
                                                    format_duration(profile.duration_ns()))));
  constexpr std::string_view kLead = "{:>7} {:>8} {:>9} {:>12} {:>10}  ";
  const std::string titles =
      fmt::format(kLead, "pid", "start", "time", "first worker", "first task");
  out.print("{}\n", out.styled(Style::kFaint, titles + "command"));
  for (const ProcessInfo& process :
       std::span(processes).first(std::min(processes.size(), kMostRows))) {
    out.print(kLead, process.pid, format_duration(process.start_ns),
              format_duration(process.duration_ns), process.worker_shift, process.task_shift + 1);
    out.print("{}\n", fit(printable(process.command), out.room_after(titles.size())));
  }
  if (processes.size() > kMostRows) out.print("and {} more\n", processes.size() - kMostRows);
}

void print_stack(Output& out, Stacks& stacks, StackKey key) {
  for (const StackFrame& frame : stacks.frames(key)) {
    const std::string place = stacks.place(frame);
    out.print("    {}{}\n",
              fit(printable(stacks.name(frame.function)), out.room_after(6 + place.size())),
              place.empty() ? "" : "  " + out.styled(Style::kFaint, place));
  }
}

std::string innermost_frames(Stacks& stacks, StackKey key, std::size_t count) {
  const auto frames = stacks.frames(key);
  std::string text;
  for (const StackFrame& frame : frames.first(std::min(count, frames.size()))) {
    (text += text.empty() ? "" : " < ") += printable(stacks.name(frame.function));
  }
  return text;
}

void print_workers(Output& out, const Selection& selection) {
  const auto all = usage_of(selection);
  if (all.empty()) return;
  std::vector<std::pair<WorkerId, Usage>> rows(all.begin(), all.end());
  std::ranges::stable_sort(rows, std::greater{},
                           [](const auto& row) { return row.second.running(); });
  rows.resize(std::min(rows.size(), kMostRows));
  std::ranges::sort(rows, {}, [](const auto& row) { return row.first; });

  constexpr std::string_view kRow = "{:>7} {:>8} {:>9} {:>8} {:>9} {:>9} {:>8}{}  {}";
  const auto loops = find_loop_use(selection);
  const auto loop_cells = [&](std::string_view polling, std::string_view callbacks,
                              std::string_view use) {
    return loops.empty() ? "" : fmt::format(" {:>8} {:>9} {:>8}", polling, callbacks, use);
  };
  const std::string loop_titles = loop_cells("polling", "callbacks", "loop use");
  const bool mixed = has_outsiders(selection.profile());
  const std::size_t before_name = 66 + loop_titles.size();
  out.print("\n{}\n", out.styled(Style::kFaint,
                                 fmt::format(kRow, "worker", "tid", "time", "running", "in tasks",
                                             "sleeping", "dropped", loop_titles, "name")));
  for (const auto& [id, usage] : rows) {
    const WorkerInfo& worker = selection.profile().worker(id);
    const std::uint64_t total = usage.total();
    const LoopUse loop = loops.contains(id) ? loops.at(id) : LoopUse();
    out.print(
        kRow, static_cast<std::uint32_t>(id), worker.tid, format_duration(total),
        format_share(usage.running(), total), format_share(usage.in_tasks, total),
        format_share(usage.sleeping, total), format_share(usage.dropped, total),
        loop_cells(format_share(loop.polling_ns, total), format_share(loop.callback_ns, total),
                   format_share(loop.busy_ns(), loop.total_ns())),
        fit(printable(worker.name) + (worker.foreign && mixed ? " (foreign)" : ""),
            out.room_after(before_name)));
    out.write("\n");
  }
  if (rows.size() < all.size()) {
    out.print("and {} (see --threads)\n",
              format_count(all.size() - rows.size(), "less busy worker"));
  }
}

std::uint64_t count_events(const Profile& profile) {
  const auto gaps = std::ranges::count(profile.trace, TraceEvent::Kind::kGap, &TraceEvent::kind);
  return profile.trace.size() - static_cast<std::uint64_t>(gaps);
}

std::uint64_t count_values(const Profile& profile) {
  std::uint64_t count = 0;
  for (const auto& entry : profile.counters) count += entry.second.size();
  return count;
}

std::uint64_t paused_ns(const Profile& profile) {
  std::uint64_t ns = 0;
  for (const auto& [from, to] : profile.pauses) ns += to - from;
  return ns;
}

std::vector<std::string> faults_of(const Profile& profile) {
  std::vector<std::string> warnings = profile.symbols.notes;
  const auto warn = [&](std::string text) { warnings.push_back(std::move(text)); };
  if (profile.unreadable_bytes != 0) {
    warn(fmt::format("the file is damaged or cut short: {} of it could not be read",
                     format_bytes(profile.unreadable_bytes)));
  }
  const std::string last = format_duration(profile.status.time_ns);
  if (profile.header.write_error == ENOMEM) {
    warn(fmt::format(
        "the recording ends after {}, because the program had no memory left for the profiler",
        last));
  } else if (profile.header.write_error != 0) {
    warn(
        fmt::format("writing failed after {}: {}", last,
                    std::generic_category().message(static_cast<int>(profile.header.write_error))));
  } else if (profile.header.lost_until_ns != 0) {
    warn(fmt::format("the recording reached its size limit after {} (see --max-size)", last));
  } else if (profile.fatal_signal) {
    warn(fmt::format("signal {} ended the program{}", *profile.fatal_signal,
                     profile.status.from_outside ? "" : "; up to 0.1 s before that is missing"));
  } else if (!profile.status.finished) {
    warn(
        fmt::format("the recording stops after {} without an end: the program was killed, called "
                    "exec or is still running",
                    last));
  }
  return warnings;
}

std::vector<std::string> warnings_about(const Profile& profile) {
  std::vector<std::string> warnings = faults_of(profile);
  const auto warn = [&](std::uint64_t count, std::string_view noun, std::string_view what) {
    if (count != 0) warnings.push_back(fmt::format("{} {}", format_count(count, noun), what));
  };
  warn(profile.status.lost_markers, "marker", "lost, counting values of counters");
  warn(profile.status.lost_allocations, "record",
       "of allocations lost, so allocated and live bytes are off");
  warn(static_cast<std::uint64_t>(
           std::ranges::count(profile.allocations, true, &Allocation::untracked)),
       "sampled allocation", "could not be tracked, so live bytes are too low");
  warn(profile.status.missed_callbacks, "sample", "not shown to the callback, which was too slow");
  std::ranges::move(blind_spots_of(profile), std::back_inserter(warnings));
  return warnings;
}

void write_warnings(Json& json, const Profile& profile) {
  json.key("warnings").array_of(warnings_about(profile));
}

void print_warnings(Output& out, const Profile& profile, std::string_view prefix) {
  for (const std::string& warning : warnings_about(profile)) {
    out.print("{}{}\n", prefix, out.styled(Style::kWarning, printable(warning)));
  }
}

void print_counts(Output& out, const Profile& profile, std::string_view prefix) {
  const Counts& counts = profile.counts;
  print_routine_summary(out, profile, prefix);
  if (profile.skipped_ns != 0) {
    out.print("{}window: it begins {} into the run\n", prefix, format_duration(profile.skipped_ns));
  }
  if (!profile.pauses.empty()) {
    out.print("{}paused: {} in {}\n", prefix, format_duration(paused_ns(profile)),
              format_count(profile.pauses.size(), "pause"));
  }
  if (!profile.markers.empty() || !profile.counters.empty()) {
    out.print("{}markers: {} recorded, and {} of {}\n", prefix,
              format_count(profile.markers.size()), format_count(count_values(profile), "value"),
              format_count(profile.counters.size(), "counter"));
  }
  if (profile.run.alloc_interval != 0) {
    out.print("{}allocations: {} sampled, one for each {} on average\n", prefix,
              format_count(profile.allocations.size()), format_bytes(profile.run.alloc_interval));
  }
  const Loss stale = counts[DropReason::kStaleSticky];
  if (counts.stale_sticky_walked != 0 || stale.count != 0) {
    out.print("{}sticky tasks with a stale tid: {} walked from their own context, {} dropped\n",
              prefix, counts.stale_sticky_walked, stale.count);
  }
  if (const std::uint64_t lost = profile.status.lost_events; profile.run.trace) {
    const std::string text =
        fmt::format("trace: {} events recorded, {} lost", count_events(profile), lost);
    out.print("{}{}\n", prefix, lost == 0 ? text : out.styled(Style::kWarning, text));
  } else if (lost != 0) {
    out.print("{}{} lost, so some spawn stacks may be missing\n", prefix,
              format_count(lost, "event"));
  }
  out.print("{}samples: {} attempted = {} recorded + {} dropped\n", prefix, counts.attempted,
            counts.recorded, counts.all_dropped().count);
  for (const DropReason reason : drop_reasons()) {
    if (counts[reason].count == 0) continue;
    out.print("{}  {} {}: {}\n", prefix, counts[reason].count, name_of(reason),
              out.styled(Style::kFaint, explanation_of(reason)));
  }
}

}  // namespace fiberscope
