#include <algorithm>

#include "../loop_frames.hpp"
#include "analysis/blind_spots.hpp"
#include "analysis/json.hpp"
#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

using EndCounts = std::array<std::uint64_t, static_cast<std::size_t>(StackEnd::kCount)>;

EndCounts count_ends(const Profile& profile) {
  EndCounts ends{};
  for (const Sample& sample : profile.samples) {
    if (!sample.dropped()) ++ends.at(static_cast<std::size_t>(sample.end));
  }
  return ends;
}

std::uint64_t fibers_sampled(const Profile& profile) {
  return static_cast<std::uint64_t>(std::ranges::count_if(
      profile.tasks, [](const auto& task) { return !task.second.is_thread; }));
}

using NamedUse = std::pair<std::string, StackUse>;

// Deepest first.
std::vector<NamedUse> deepest_by_name(const Profile& profile) {
  std::map<std::string, StackUse> by_name;
  for (const StackUse& use : profile.stack_uses) {
    StackUse& deepest = by_name[task_kind(profile, use.task)];
    if (use.used_bytes >= deepest.used_bytes) deepest = use;
  }
  std::vector<NamedUse> rows(by_name.begin(), by_name.end());
  std::ranges::stable_sort(rows, std::greater{},
                           [](const NamedUse& row) { return row.second.used_bytes; });
  return rows;
}

void print_stack_use(Output& out, const Profile& profile) {
  // About a screen. --json has them all.
  constexpr std::size_t kMostRows = 20;
  constexpr std::string_view kRow = "{:>13} {:>10} {:>7}  {}";
  // The width of kRow's first three columns and their spaces.
  constexpr std::size_t kBeforeName = 34;
  const std::vector<NamedUse> rows = deepest_by_name(profile);
  if (rows.empty()) return;
  out.print("\n{}\n", out.styled(Style::kFaint,
                                 fmt::format(kRow, "deepest stack", "of", "share", "task name")));
  for (const auto& [name, use] : std::span(rows).first(std::min(rows.size(), kMostRows))) {
    out.print(kRow, format_bytes(use.used_bytes), format_bytes(use.size_bytes),
              format_share(use.used_bytes, use.size_bytes), fit(name, out.room_after(kBeforeName)));
    out.write("\n");
  }
  if (rows.size() > kMostRows) {
    out.print("and {} (see --json)\n", format_count(rows.size() - kMostRows, "more name"));
  }
}

void write_stack_use(Json& json, const NamedUse& row) {
  json.field("name", row.first).field("used_bytes", row.second.used_bytes);
  json.field("size_bytes", row.second.size_bytes);
}

void write_loop(Json& json, const LoopUse& loop) {
  json.field("polling_ns", loop.polling_ns).field("callback_ns", loop.callback_ns);
  json.field("utilisation", static_cast<double>(loop.busy_ns()) /
                                static_cast<double>(std::max<std::uint64_t>(loop.total_ns(), 1)));
}

void write_samples(Json& json, const Profile& profile) {
  const Counts& counts = profile.counts;
  json.field("attempted", counts.attempted).field("recorded", counts.recorded);
  json.key("dropped").object([&] {
    for (const DropReason reason : drop_reasons())
      json.field(name_of(reason), counts[reason].count);
  });
  json.field("stale_sticky_walked", counts.stale_sticky_walked);
  json.field("recorded_weight_ns", counts.recorded_weight_ns);
  json.field("dropped_weight_ns", counts.all_dropped().weight_ns);
  json.field("unfollowed_weight_ns", SwitchCoverage(profile).unfollowed_ns);
  json.key("ends").object([&] {
    const EndCounts ends = count_ends(profile);
    for (std::size_t i = 0; i < ends.size(); ++i)
      json.field(name_of(static_cast<StackEnd>(i)), ends[i]);
  });
}

std::uint64_t bytes_of(const Selection& selection, Measure measure) {
  std::uint64_t bytes = 0;
  for (const Allocation* made : selection.allocations()) {
    if (selection.counts_as(measure, *made)) bytes += made->weight_bytes;
  }
  return bytes;
}

void write_annotations(Json& json, const Selection& selection) {
  const Profile& profile = selection.profile();
  const Status& status = profile.status;
  json.field("skipped_ns", profile.skipped_ns).key("pauses").array([&] {
    for (const auto& pause : profile.pauses) {
      json.object([&] {
        json.field("time_ns", pause.first).field("duration_ns", pause.second - pause.first);
      });
    }
  });
  json.field("missed_callbacks", status.missed_callbacks).key("markers").object([&] {
    json.field("recorded", profile.markers.size()).field("lost", status.lost_markers);
    json.field("counters", profile.counters.size()).field("counter_values", count_values(profile));
  });
  json.key("allocations").object([&] {
    json.field("interval_bytes", profile.run.alloc_interval)
        .field("recorded", profile.allocations.size())
        .field("lost", status.lost_allocations)
        .field("untracked", std::ranges::count(profile.allocations, true, &Allocation::untracked))
        .field("allocated_bytes", bytes_of(selection, Measure::kAllocated))
        .field("live_bytes", bytes_of(selection, Measure::kLive));
  });
}

}  // namespace

void print_info(Output& out, const Profile& profile) {
  const Status& status = profile.status;
  const auto line = [&](std::string_view label, const std::string& text) {
    out.print("{:<10}{}\n", label, text);
  };
  const Selection all(profile, {});
  print_heading(out, profile);
  out.write("\n");
  line("rate", fmt::format("{:.1f} Hz achieved, {} capture, {} order, {} clock",
                           profile.achieved_hz(), printable(profile.run.capture),
                           printable(profile.run.order), printable(profile.run.clock)));
  line("seen",
       fmt::format("{}; {} sampled, of {} made", format_count(profile.workers.size(), "worker"),
                   format_count(fibers_sampled(profile), "task"), format_count(status.fibers)));
  std::string stacks;
  const EndCounts ends = count_ends(profile);
  for (std::size_t i = 0; i < ends.size(); ++i) {
    if (ends[i] == 0) continue;
    stacks += fmt::format("{}{} {}", stacks.empty() ? "" : ", ",
                          format_share(ends[i], profile.counts.recorded),
                          name_of(static_cast<StackEnd>(i)));
  }
  if (!stacks.empty()) line("stack end", stacks);
  if (profile.run.alloc_interval != 0) {
    line("heap", fmt::format("about {} allocated, {} live at the end",
                             format_bytes(bytes_of(all, Measure::kAllocated)),
                             format_bytes(bytes_of(all, Measure::kLive))));
  }
  if (profile.status.timer_only) {
    line("timers", "there were no perf events, so running stacks came at the kernel's tick rate");
  }
  line("pause",
       fmt::format("median {}, p99 {}, max {} {}", format_duration(status.pause_median_ns),
                   format_duration(status.pause_p99_ns), format_duration(status.pause_max_ns),
                   status.from_outside ? "in a ptrace stop" : "in the handler"));
  line("listener", fmt::format("{} of CPU ({} of a core), {} of memory",
                               format_duration(status.listener_cpu_ns),
                               format_share(status.listener_cpu_ns, status.time_ns),
                               format_bytes(status.memory_bytes)));
  line("file",
       fmt::format("{}, format {}", format_bytes(profile.file_bytes), profile.header.version));
  print_workers(out, all);
  print_stack_use(out, profile);
  print_routines(out, profile);
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

void print_info_json(Output& out, const Profile& profile) {
  const Status& status = profile.status;
  const Selection all(profile, {});
  Json json(out);
  json.object([&] {
    json.field("format_version", profile.header.version).field("pid", profile.header.pid);
    json.key("command").array_of(profile.run.command);
    json.field("start_unix_ns", profile.run.start_unix_ns)
        .field("duration_ns", profile.duration_ns())
        .field("requested_hz", profile.run.requested_hz)
        .field("achieved_hz", profile.achieved_hz())
        .field("all_tasks", profile.run.all_tasks)
        .field("trace", profile.run.trace)
        .field("threads", profile.run.threads)
        .field("capture", profile.run.capture)
        .field("order", profile.run.order)
        .field("clock", profile.run.clock)
        .field("finished", profile.finished())
        .field("file_bytes", profile.file_bytes)
        .field("unreadable_bytes", profile.unreadable_bytes)
        .field("tasks_made", status.fibers)
        .field("tasks_sampled", fibers_sampled(profile))
        .field("listener_cpu_ns", status.listener_cpu_ns)
        .field("memory_bytes", status.memory_bytes);
    json.key("pause_ns").object([&] {
      json.field("median", status.pause_median_ns)
          .field("p99", status.pause_p99_ns)
          .field("max", status.pause_max_ns);
    });
    json.key("samples").object([&] { write_samples(json, profile); });
    json.key("events").object(
        [&] { json.field("recorded", count_events(profile)).field("lost", status.lost_events); });
    write_annotations(json, all);
    write_routines(json, profile);
    json.field("parked_unlisted", status.parked_unlisted);
    json.field("timer_only", status.timer_only);
    json.field("from_outside", status.from_outside).field("scans", status.scans);
    json.field("states_guessed", status.states_guessed);
    json.field("sleeps_without_stacks", status.sleeps_without_stacks);
    write_warnings(json, profile);
    json.key("stack_use").array([&] {
      for (const NamedUse& row : deepest_by_name(profile)) {
        json.object([&] { write_stack_use(json, row); });
      }
    });
    const auto loops = find_loop_use(all);
    json.key("workers").array([&] {
      for (const auto& entry : profile.workers) {
        const WorkerInfo& worker = entry.second;
        json.object([&] {
          json.field("id", worker.id)
              .field("tid", worker.tid)
              .field("name", worker.name)
              .field("cpu_ns", worker.cpu_ns)
              .field("foreign", worker.foreign);
          if (loops.contains(worker.id)) {
            json.key("loop").object([&] { write_loop(json, loops.at(worker.id)); });
          }
        });
      }
    });
  });
}

}  // namespace fiberscope
