#include "analysis/blind_spots.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "analysis/text.hpp"
#include "outside_blind_spots.hpp"
#include "routine_names.hpp"

namespace fiberscope {
namespace {

using Routines = std::vector<const SwitchRoutine*>;

constexpr std::string_view kCallHooks = "call the hooks in fiberscope/hooks.h";

bool shows_followed_switch(const Profile& profile, bool has_unfollowed) {
  if (profile.status.from_outside) return shows_parked_fibers(profile);
  const auto is_of_fiber = [&](const Sample& sample) {
    return !sample.unfollowed && !sample.dropped() && sample.task != TaskId{} &&
           !profile.task(sample.task).is_thread;
  };
  // A stack that was entered without a visible switch counts as a fiber too.
  const auto is_fiber = [](const auto& entry) { return !entry.second.is_thread; };
  if (!has_unfollowed &&
      (profile.status.fibers != 0 || std::ranges::any_of(profile.tasks, is_fiber))) {
    return true;
  }
  return std::ranges::any_of(profile.samples, is_of_fiber) ||
         std::ranges::count(profile.trace, TraceEvent::Kind::kSwitch, &TraceEvent::kind) != 0;
}

// Only `fiberscope record` looks for switch routines, and only it numbers the run.
bool was_searched(const Profile& profile) {
  return profile.header.run != 0 || !profile.switch_routines.empty();
}

std::string how_to_show_switches(const Profile& profile) {
  return fmt::format("{}, or {}",
                     was_searched(profile)
                         ? "name the function that switches with `record --switch FUNCTION`"
                         : "start the program with `fiberscope record`",
                     kCallHooks);
}

std::set<std::string_view> modules_on_unfollowed_stacks(const Profile& profile) {
  std::vector<bool> visited(profile.nodes.size());
  std::set<std::string_view> paths;
  for (const Sample& sample : profile.samples) {
    if (!sample.unfollowed) continue;
    for (StackId id = sample.stack; id != StackId::kEmpty && !visited[static_cast<std::size_t>(id)];
         id = profile.node(id).caller) {
      visited[static_cast<std::size_t>(id)] = true;
      const auto module = profile.modules.find(profile.node(id).location.module);
      if (module != profile.modules.end()) paths.insert(module->second.path);
    }
  }
  return paths;
}

// Many libraries carry a routine that is never used, so those in modules that ran come first.
Routines routines_left_alone(const Profile& profile) {
  Routines routines;
  for (const auto& [id, routine] : profile.switch_routines) {
    if (!routine.followed() && !is_unknown_name(routine)) routines.push_back(&routine);
  }
  const std::set<std::string_view> in_use = modules_on_unfollowed_stacks(profile);
  std::ranges::stable_sort(routines, {}, [&](const SwitchRoutine* routine) {
    return !in_use.contains(routine->module);
  });
  return routines;
}

// A reason is free text. These two look for the words that the profiler puts in it.
bool is_refused_by_user(const SwitchRoutine& routine) {
  return routine.reason.find("--no-patch") != std::string::npos;
}
bool is_refused_by_system(const SwitchRoutine& routine) {
  return routine.reason.find("forbids") != std::string::npos;
}

std::string remedy_for(const SwitchRoutine& routine) {
  if (is_refused_by_user(routine)) return "Record without --no-patch";
  if (is_refused_by_system(routine)) {
    return fmt::format("Record on a system that allows that, or {}", kCallHooks);
  }
  return fmt::format("If the program switches there, {}; if not, {}", kCallHooks,
                     "name the function that does with `record --switch FUNCTION`");
}

// Tells of the likeliest routine, and of those that were left alone for the same reason.
std::string explain_refusal(const Routines& refused) {
  const SwitchRoutine& first = *refused.front();
  Routines alike = {&first};
  std::string what = fmt::format("{} could not be searched", base_name(first.module));
  if (!is_unsearched_module(first)) {
    std::copy_if(refused.begin() + 1, refused.end(), std::back_inserter(alike),
                 [&](const SwitchRoutine* other) {
                   return other->reason == first.reason && !is_unsearched_module(*other);
                 });
    what =
        fmt::format("{} {} not followed", list_routines(alike), alike.size() == 1 ? "was" : "were");
  }
  const std::size_t others = refused.size() - alike.size();
  return fmt::format("{}, because {}{}. {}", what, first.reason,
                     others == 0 ? "" : fmt::format(" (`info` lists {} more)", others),
                     remedy_for(first));
}

std::string explain_unfollowed(const Profile& profile, const SwitchCoverage& coverage) {
  const std::string share =
      coverage.unfollowed_running_ns != 0
          ? format_share(coverage.unfollowed_running_ns, coverage.running_ns) + " of the running"
          : format_share(coverage.unfollowed_ns, coverage.all_ns) + " of the workers'";
  const Routines refused = routines_left_alone(profile);
  const std::string cause =
      !refused.empty() ? explain_refusal(refused)
                       : fmt::format("{}. To follow them, {}",
                                     was_searched(profile)
                                         ? "the routine that makes them was not found"
                                         : "only `fiberscope record` looks for switch routines",
                                     how_to_show_switches(profile));
  return fmt::format(
      "{} time was in fibers whose switches were not seen, so their waits and stalls are missing: "
      "{}",
      share, cause);
}

std::string explain_unknown_stacks(const Profile& profile, const SwitchCoverage& coverage) {
  // Releases that dropped every unannounced stack wrote no routines and no unfollowed samples.
  const bool may_be_old = profile.switch_routines.empty() && coverage.unfollowed_ns == 0;
  return fmt::format(
      "{} of the running time was dropped on stacks that no known task has, so fibers may be "
      "missing. {}If the program calls the hooks, test them with `fiberscope check`",
      format_share(coverage.unknown_stack_ns, coverage.running_ns),
      may_be_old ? "If an earlier fiberscope made this recording, record again: this one keeps "
                   "such stacks. "
                 : "");
}

// Fibers that run only between ticks leave no sample, and so no sign that a routine was used.
std::string explain_no_fibers(const Profile& profile) {
  Routines forbidden = routines_left_alone(profile);
  std::erase_if(forbidden, [](const SwitchRoutine* routine) {
    return !is_refused_by_user(*routine) && !is_refused_by_system(*routine);
  });
  return std::string(kNoFiberSeen) + ", and no switch, so the recording has threads only" +
         (forbidden.empty() ? ". If the program has fibers, " + how_to_show_switches(profile)
                            : ": " + explain_refusal(forbidden));
}

// The parked tasks that may have finished, on which no verdict has been reached.
std::size_t count_unjudged_tasks(const Profile& profile) {
  std::unordered_set<StackId> stacks;
  for (const SuspectStack& suspect : profile.suspects) stacks.insert(suspect.stack);
  for (const SuspectStack& suspect : profile.suspects) {
    if (suspect.verdict != SuspectStack::Verdict::kUndecided) stacks.erase(suspect.stack);
  }
  stacks.erase(StackId::kEmpty);
  if (stacks.empty()) return 0;
  std::unordered_set<TaskId> tasks;
  for (const Sample& sample : profile.samples) {
    if (sample.state == SampleState::kParked && stacks.contains(sample.stack)) {
      tasks.insert(sample.task);
    }
  }
  return tasks.size();
}

}  // namespace

SwitchCoverage::SwitchCoverage(const Profile& profile)
    : parked_unlisted(profile.status.parked_unlisted),
      from_outside(profile.status.from_outside),
      read_everything(profile.status.unread_bytes == 0 && profile.status.modules_missing == 0 &&
                      !profile.status.were_switching) {
  for (const Sample& sample : profile.samples) {
    // Nothing is known of a missed tick, not even that the worker was running.
    if (!sample.worker || sample.drop == DropReason::kMissedTick) continue;
    const bool is_unknown = sample.drop == DropReason::kUnknownStack;
    const bool runs = sample.state == SampleState::kRunning || is_unknown;
    all_ns += sample.weight_ns;
    running_ns += runs ? sample.weight_ns : 0;
    unknown_stack_ns += is_unknown ? sample.weight_ns : 0;
    if (!sample.unfollowed) continue;
    unfollowed_ns += sample.weight_ns;
    unfollowed_running_ns += runs ? sample.weight_ns : 0;
  }
  any_followed = parked_unlisted || shows_followed_switch(profile, unfollowed_ns != 0);
}

std::vector<std::string> blind_spots_of(const Profile& profile) {
  const SwitchCoverage coverage(profile);
  std::vector<std::string> spots;
  for (const auto& [id, routine] : profile.switch_routines) {
    if (!is_unknown_name(routine)) continue;
    spots.push_back(
        fmt::format("--switch {}: no module that the program loaded has a function of that name",
                    routine.name));
  }
  if (coverage.from_outside) {
    std::ranges::move(outside_blind_spots(profile), std::back_inserter(spots));
  } else if (coverage.unfollowed_ns != 0) {
    spots.push_back(explain_unfollowed(profile, coverage));
  }
  if (coverage.drops_unknown_stacks()) spots.push_back(explain_unknown_stacks(profile, coverage));
  if (coverage.parked_unlisted) {
    spots.emplace_back(
        "parked tasks are not in the recording, because the runtime copies their stacks away. "
        "Running time by task is right. For the parked ones, use the runtime's own dump of its "
        "tasks");
  }
  if (profile.status.states_guessed) {
    spots.emplace_back(
        "the program lost sight of /proc or ran out of descriptors, so for some threads running "
        "and sleeping were told apart by their clocks alone, and some waits have no stack. Mount "
        "/proc in its new root, or raise its limit on open files");
  } else if (profile.status.sleeps_without_stacks) {
    spots.emplace_back(
        "some waits have no stack, because the kernel does not tell a process that has changed "
        "its user where its threads sleep. Start the program as that user, or have it call "
        "prctl(PR_SET_DUMPABLE, 1) afterwards");
  }
  if (const std::size_t count = count_unjudged_tasks(profile); count != 0) {
    spots.push_back(fmt::format(
        "{} shown as parked may have finished: the runtime does not say when a task ends, and "
        "that was not worked out from its code. In `tasks --all-frames`, a finished one is in the "
        "runtime's exit path, not in a wait",
        format_count(count, "task")));
  }
  if (!coverage.any_followed && !coverage.missed_switches() && !coverage.from_outside) {
    spots.push_back(explain_no_fibers(profile));
  }
  return spots;
}

}  // namespace fiberscope
