#include <algorithm>

#include "analysis/exports.hpp"
#include "analysis/reports.hpp"
#include "analysis/task_snapshot.hpp"

namespace fiberscope {
namespace {

using Style = Output::Style;

std::map<std::string, std::uint64_t> count_kinds(const Profile& profile, const TaskGroup& group) {
  std::map<std::string, std::uint64_t> kinds;
  for (const TaskId task : group.tasks) ++kinds[task_kind(profile, task)];
  return kinds;
}

std::string members(const Profile& profile, const TaskGroup& group) {
  const Sample& example = *group.example;
  std::string text = fmt::format("{} at {:#x}", task_label(profile, example.task),
                                 profile.task(example.task).pointer);
  if (example.worker) text += " on " + worker_label(profile, example.worker);
  if (group.tasks.size() == 1) return text;
  constexpr std::size_t kMostKinds = 4;
  const auto kinds = count_kinds(profile, group);
  std::vector<std::string> listed;
  for (const auto& [kind, count] : kinds) {
    if (listed.size() < kMostKinds)
      listed.push_back(fmt::format("{} {}", format_count(count), kind));
  }
  return fmt::format("{}{}; for example {}", fmt::join(listed, ", "),
                     kinds.size() > kMostKinds ? ", …" : "", text);
}

void print_group(Output& out, const Profile& profile, Stacks& stacks, const TaskGroup& group) {
  std::string title =
      format_count(group.tasks.size(), "task") + " " + state_label(profile, *group.example);
  if (group.longest_wait_ns != 0) {
    title += (group.tasks.size() == 1 ? " for " : ", the longest for ") +
             format_duration(group.longest_wait_ns);
  }
  out.print("\n{}\n  {}\n", out.styled(Style::kHeading, title),
            out.styled(Style::kFaint, fit(members(profile, group), out.room_after(2))));
  for (const StackFrame& frame : stacks.frames(StackKey::of(*group.example))) {
    const std::string place = stacks.place(frame);
    out.print("    {}{}\n",
              fit(printable(stacks.name(frame.function)), out.room_after(6 + place.size())),
              place.empty() ? "" : "  " + out.styled(Style::kFaint, place));
  }
}

void write_group(Json& json, const Profile& profile, JsonStacks& stacks, const TaskGroup& group) {
  const Sample& example = *group.example;
  json.field("count", group.tasks.size()).field("state", name_of(example.state));
  stacks.write(json.key("stack"), example);
  json.field("longest_wait_ns", group.longest_wait_ns).field("longest_waiting_task", example.task);
  if (example.dropped()) {
    json.field("dropped", name_of(example.drop));
  } else {
    json.field("end", name_of(example.end));
  }
  if (const auto wait = profile.waits.find(example.wait); wait != profile.waits.end()) {
    json.field("wait_reason", wait->second.reason);
  }
  json.key("names").object([&] {
    for (const auto& [kind, count] : count_kinds(profile, group)) json.field(kind, count);
  });
}

}  // namespace

void print_tasks(Output& out, const Selection& selection, const TasksOptions& options) {
  const Profile& profile = selection.profile();
  const TaskSnapshot snapshot = snapshot_tasks(selection, options.at_ns);
  if (options.json) {
    Json json(out);
    JsonStacks stacks(profile);
    return json.object([&] {
      json.field("time_ns", snapshot.time_ns).field("unwalked", snapshot.unwalked);
      json.key("groups").array([&] {
        for (const TaskGroup& group : snapshot.groups) {
          json.object([&] { write_group(json, profile, stacks, group); });
        }
      });
    });
  }
  std::uint64_t count = 0;
  for (const TaskGroup& group : snapshot.groups) count += group.tasks.size();
  print_heading(out, selection);
  out.print("\n{} in {} at {:.3f} s, rarest first\n", format_count(count, "task"),
            format_count(snapshot.groups.size(), "group"),
            static_cast<double>(snapshot.time_ns) / 1e9);
  if (snapshot.moved_from_end)
    out.write("Most were gone by the end, so this is the last moment with the most (see --at).\n");
  if (!profile.run.all_tasks)
    out.write("Only running tasks were sampled. Record with --all-tasks for the others.\n");
  if (snapshot.unwalked != 0) {
    out.print("About {} more had just changed, and were beyond the budget (see --task-budget).\n",
              format_count(snapshot.unwalked));
  }
  Stacks stacks(profile, options.legibility.style());
  for (const TaskGroup& group : snapshot.groups) print_group(out, profile, stacks, group);
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
