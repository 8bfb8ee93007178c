#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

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
  if (group.example->in_doubt) title = "In doubt: " + title;
  if (group.longest_wait_ns != 0) {
    title += (group.tasks.size() == 1 ? " for " : ", the longest for ") +
             format_duration(group.longest_wait_ns);
  }
  out.print("\n{}\n  {}\n", out.styled(Style::kHeading, title),
            out.styled(Style::kFaint, fit(members(profile, group), out.room_after(2))));
  const Sample& example = *group.example;
  if (const WaitInfo* wait = wait_of(profile, example);
      wait != nullptr && (wait->object != 0 || wait->holder != TaskId{})) {
    print_fact(out, group, "waits for " + describe_wait(profile, *wait), [&](const Sample& other) {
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
    for (const auto& [sample, wait] : std::span(cycle).first(std::min(cycle.size(), kMost))) {
      out.print("  {} waits for {}\n", task_label(profile, sample->task),
                describe_wait(profile, wait));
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

std::uint64_t count_tasks(const std::vector<TaskGroup>& groups) {
  std::uint64_t count = 0;
  for (const TaskGroup& group : groups) count += group.tasks.size();
  return count;
}

void print_crash(Output& out, const Profile& profile, Stacks& stacks, const Sample& sample) {
  const char* name = profile.fatal_signal ? sigabbrev_np(*profile.fatal_signal) : nullptr;
  const std::string title =
      fmt::format("Crashed{}: {} on {}", name != nullptr ? fmt::format(" with SIG{}", name) : "",
                  task_label(profile, shown_task(sample)), worker_label(profile, sample.worker));
  out.print("\n{}\n", out.styled(Style::kBad, title));
  print_stack(out, stacks, StackKey::of(sample));
}

void write_crash(Json& json, const Profile& profile, JsonStacks& stacks, const Sample& sample) {
  json.field("task", sample.task).field("task_name", profile.task_name(sample.task));
  json.field("worker", sample.worker);
  if (profile.fatal_signal) json.field("signal", static_cast<std::uint64_t>(*profile.fatal_signal));
  stacks.write(json.key("stack"), sample);
}

void write_deadlock(Json& json, const Profile& profile, JsonStacks& stacks, const Deadlock& cycle) {
  for (const DeadlockMember& member : cycle) {
    json.object([&] {
      const Sample* sample = member.sample;
      json.field("task", sample->task).field("task_name", profile.task_name(sample->task));
      write_wait(json, member.wait);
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
  const std::vector<Deadlock> deadlocks = find_deadlocks(selection, snapshot);
  const SwitchCoverage coverage(profile);
  const bool all_tasks = std::ranges::all_of(selection.processes(), &ProcessInfo::all_tasks);
  const std::uint64_t in_doubt = count_tasks(snapshot.doubtful_groups);
  if (options.json) {
    Json json(out);
    JsonStacks stacks(profile);
    return json.object([&] {
      json.field("time_ns", snapshot.time_ns).field("unwalked", snapshot.unwalked);
      json.field("all_tasks", all_tasks);
      json.field("complete", all_tasks && coverage.knows_every_task() && snapshot.unwalked == 0 &&
                                 in_doubt == 0);
      json.field("in_doubt", in_doubt);
      if (snapshot.crashed != nullptr) {
        json.key("crashed").object([&] { write_crash(json, profile, stacks, *snapshot.crashed); });
      }
      write_warnings(json, profile);
      json.key("deadlocks").array([&] {
        for (const Deadlock& cycle : deadlocks) {
          json.array([&] { write_deadlock(json, profile, stacks, cycle); });
        }
      });
      const auto write_groups = [&](const char* key, const std::vector<TaskGroup>& groups) {
        json.key(key).array([&] {
          for (const TaskGroup& group : groups) {
            json.object([&] { write_group(json, profile, stacks, group); });
          }
        });
      };
      write_groups("groups", snapshot.groups);
      write_groups("doubtful_groups", snapshot.doubtful_groups);
    });
  }
  print_heading(out, selection);
  Stacks stacks(profile, options.legibility.style());
  if (snapshot.crashed != nullptr) print_crash(out, profile, stacks, *snapshot.crashed);
  print_deadlocks(out, profile, stacks, deadlocks);
  Overview overview = overview_of(selection, snapshot, options.legibility.more_plumbing);
  std::erase_if(overview.findings,
                [](auto& finding) { return finding.kind == Finding::Kind::kDeadlock; });
  print_overview(out, overview, options.read_from, true);
  out.print(
      "\n{} in {} at {:.3f} s, rarest first\n", format_count(count_tasks(snapshot.groups), "task"),
      format_count(snapshot.groups.size(), "group"), static_cast<double>(snapshot.time_ns) / 1e9);
  if (in_doubt != 0) out.print("{} more in doubt, listed last\n", format_count(in_doubt));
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
  for (const TaskGroup& group : snapshot.doubtful_groups) print_group(out, profile, stacks, group);
  out.write("\n");
  print_warnings(out, profile);
  print_counts(out, profile);
}

}  // namespace fiberscope
