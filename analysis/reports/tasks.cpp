#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/blind_spots.hpp"
#include "analysis/deadlocks.hpp"
#include "analysis/exports.hpp"
#include "analysis/reports.hpp"
#include "analysis/task_snapshot.hpp"

namespace fiberscope {
namespace {

std::map<std::string, std::uint64_t> count_kinds(const Profile& profile, const TaskGroup& group) {
  std::map<std::string, std::uint64_t> kinds;
  for (const TaskId task : group.tasks) ++kinds[task_kind(profile, task)];
  return kinds;
}

std::string members(const Profile& profile, const TaskGroup& group) {
  const Sample& example = *group.example;
  std::string text = task_label(profile, shown_task(example));
  if (const auto pointer = profile.task(example.task).pointer)
    text += fmt::format(" at {:#x}", pointer);
  if (example.worker) text += " on " + worker_label(profile, example.worker);
  if (group.tasks.size() == 1) return text;
  // About as many names as fit on one line.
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

std::string waited_for(const Profile& profile, const WaitInfo& wait) {
  std::string text = printable(wait.reason);
  if (wait.object != 0) text += fmt::format(" {:#x}", wait.object);
  if (wait.holder != TaskId{}) text += ", held by " + task_label(profile, wait.holder);
  return text;
}

// A fact about the group's example, with how many of the group it is true of.
void print_fact(Output& out, const TaskGroup& group, const std::string& fact,
                const std::function<bool(const Sample&)>& is_true_of) {
  std::size_t count = 0;
  for (const Sample* sample : group.samples) count += is_true_of(*sample) ? 1 : 0;
  const std::size_t all = group.samples.size();
  const std::string share = all == 1       ? ""
                            : count == all ? " (all of them)"
                                           : fmt::format(" ({} of them)", format_count(count));
  out.print("  {}{}\n", fit(fact, out.room_after(2 + share.size())), share);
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
  const Sample& example = *group.example;
  if (const WaitInfo* wait = wait_of(profile, example);
      wait != nullptr && (wait->object != 0 || wait->holder != TaskId{})) {
    print_fact(out, group, "waits for " + waited_for(profile, *wait), [&](const Sample& other) {
      const WaitInfo* its = wait_of(profile, other);
      return its != nullptr && its->object == wait->object && its->holder == wait->holder;
    });
  }
  print_stack(out, stacks, StackKey::of(example));

  const TaskInfo& task = profile.task(example.task);
  const bool has_stack = task.spawn_stack != StackId::kEmpty;
  if (task.parent == TaskId{} && !has_stack) return;
  const std::string maker =
      task.parent == TaskId{} ? "" : " by " + task_label(profile, task.parent);
  print_fact(out, group, "made" + maker + (has_stack ? " in this call" : ""),
             [&](const Sample& other) {
               const TaskInfo& its = profile.task(other.task);
               return its.parent == task.parent && its.spawn_stack == task.spawn_stack;
             });
  if (has_stack) print_stack(out, stacks, {task.spawn_stack});
}

void print_deadlocks(Output& out, const Profile& profile, Stacks& stacks,
                     const std::vector<Deadlock>& deadlocks) {
  // Of deadlocks, and of tasks in each, since every task is shown with its whole stack.
  constexpr std::size_t kMost = 10;
  for (const Deadlock& cycle : std::span(deadlocks).first(std::min(deadlocks.size(), kMost))) {
    out.print("\n{}\n",
              out.styled(Style::kBad, "Deadlock of " + format_count(cycle.size(), "task")));
    for (const Sample* sample : std::span(cycle).first(std::min(cycle.size(), kMost))) {
      out.print("  {} waits for {}\n", task_label(profile, sample->task),
                waited_for(profile, *wait_of(profile, *sample)));
      print_stack(out, stacks, StackKey::of(*sample));
    }
    if (cycle.size() > kMost) {
      out.print("  and {} (see --json)\n", format_count(cycle.size() - kMost, "more task"));
    }
  }
  if (deadlocks.size() > kMost) {
    out.print("\nand {} (see --json)\n", format_count(deadlocks.size() - kMost, "more deadlock"));
  }
}

void write_deadlock(Json& json, const Profile& profile, JsonStacks& stacks, const Deadlock& cycle) {
  for (const Sample* sample : cycle) {
    json.object([&] {
      json.field("task", sample->task).field("task_name", profile.task_name(sample->task));
      write_wait(json, profile, sample->wait);
      stacks.write(json.key("stack"), *sample);
    });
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
  write_wait(json, profile, example.wait);
  const TaskInfo& task = profile.task(example.task);
  if (task.parent != TaskId{}) {
    json.field("parent", task.parent).field("parent_name", profile.task_name(task.parent));
  }
  if (task.spawn_stack != StackId::kEmpty) {
    stacks.write(json.key("spawn_stack"), {.stack = task.spawn_stack});
  }
  json.key("names").object([&] {
    for (const auto& [kind, count] : count_kinds(profile, group)) json.field(kind, count);
  });
}

}  // namespace

void print_tasks(Output& out, const Selection& selection, const TasksOptions& options) {
  const Profile& profile = selection.profile();
  const TaskSnapshot snapshot = snapshot_tasks(selection, options.at_ns);
  const std::vector<Deadlock> deadlocks = find_deadlocks(profile, snapshot);
  const SwitchCoverage coverage(profile);
  const bool all_tasks = std::ranges::all_of(selection.processes(), &ProcessInfo::all_tasks);
  if (options.json) {
    Json json(out);
    JsonStacks stacks(profile);
    return json.object([&] {
      json.field("time_ns", snapshot.time_ns).field("unwalked", snapshot.unwalked);
      json.field("all_tasks", all_tasks);
      json.field("complete", all_tasks && coverage.knows_every_task() && snapshot.unwalked == 0);
      write_warnings(json, profile);
      json.key("deadlocks").array([&] {
        for (const Deadlock& cycle : deadlocks) {
          json.array([&] { write_deadlock(json, profile, stacks, cycle); });
        }
      });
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
  Stacks stacks(profile, options.legibility.style());
  print_deadlocks(out, profile, stacks, deadlocks);
  out.print("\n{} in {} at {:.3f} s, rarest first\n", format_count(count, "task"),
            format_count(snapshot.groups.size(), "group"),
            static_cast<double>(snapshot.time_ns) / 1e9);
  if (snapshot.moved_from_end)
    out.write("Most were gone by the end, so this is the last moment with the most (see --at).\n");
  if (!coverage.knows_every_task()) {
    out.print("{}\n", out.styled(Style::kWarning,
                                 "Parked tasks may be missing here. The last lines say why."));
  }
  if (!all_tasks && !coverage.parked_unlisted) {
    out.print("Only running tasks were sampled{}. Record with --all-tasks for the others.\n",
              profile.run.all_tasks ? " in some recordings" : "");
  }
  if (snapshot.unwalked != 0) {
    out.print("About {} more had just changed, and were beyond the budget (see --task-budget).\n",
              format_count(snapshot.unwalked));
  }
  for (const TaskGroup& group : snapshot.groups) print_group(out, profile, stacks, group);
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
