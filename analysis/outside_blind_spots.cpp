#include "outside_blind_spots.hpp"

#include <algorithm>
#include <unordered_set>

#include "analysis/blind_spots.hpp"
#include "analysis/text.hpp"
#include "routine_names.hpp"

namespace fiberscope {
namespace {

std::string explain_sampling(const Profile& profile) {
  std::string text =
      "it was sampled from outside, where no switch is seen. So a task is known only by its stack, "
      "tasks that use one stack in turn count as one, and there are no stalls";
  if (profile.run.capture == RunInfo::kPtrace) {
    text += fmt::format(
        ". Perf events were forbidden, so ptrace stopped running threads, at {:g} Hz, which "
        "overstates quick system calls",
        profile.run.requested_hz);
  }
  if (const std::uint64_t scans = profile.status.scans; scans != 0) {
    text += fmt::format(
        ". Parked tasks were looked for {}, each standing for about {} (see --task-budget)",
        format_count(scans, "time"), format_duration(profile.duration_ns() / scans));
  }
  return text + ". `fiberscope run -- PROGRAM` has none of these limits";
}

std::string explain_no_parked_fibers(const Profile& profile) {
  const std::string start = std::string(kNoFiberSeen) + " parked in the program's memory";
  for (const auto& [id, routine] : profile.switch_routines) {
    if (routine.followed()) continue;
    return fmt::format("{}. If it switches with {}, they cannot be found: {}", start,
                       routine_name(routine), routine.reason);
  }
  return start + ". Tasks that have no stack of their own, or have not started, cannot be found";
}

std::size_t count_in_doubt(const Profile& profile) {
  std::unordered_set<TaskId> tasks;
  for (const Sample& sample : profile.samples) {
    if (sample.in_doubt) tasks.insert(sample.task);
  }
  return tasks.size();
}

}  // namespace

bool shows_parked_fibers(const Profile& profile) {
  return profile.status.from_registry ||
         std::ranges::any_of(profile.switch_routines,
                             [](const auto& entry) { return entry.second.followed(); });
}

std::vector<std::string> outside_blind_spots(const Profile& profile) {
  const Status& status = profile.status;
  std::vector<std::string> spots;
  if (std::ranges::any_of(profile.samples,
                          [](const Sample& one) { return one.unfollowed && one.round > 0; })) {
    spots.push_back(explain_sampling(profile));
  }
  if (status.unread_bytes != 0) {
    spots.push_back(fmt::format(
        "the core file is cut off, and lacks {}, so these are only the tasks that could be read. "
        "Raise `ulimit -c`, or free some disk, for the next one",
        format_bytes(status.unread_bytes)));
  }
  if (status.were_switching) {
    spots.emplace_back(
        "tasks were switching while memory was read, so some of those may be missing. "
        "For one instant, read a core from `gcore`, which stops the process while it is written");
  }
  if (status.modules_missing != 0) {
    spots.push_back(
        fmt::format("{} could not be read, so tasks may be missing or in doubt. For a core file, "
                    "give a copy of "
                    "its machine's files with --sysroot",
                    format_count(status.modules_missing, "module")));
  }
  if (const std::size_t count = count_in_doubt(profile); count != 0) {
    spots.push_back(
        fmt::format("{} in doubt, and may be what finished tasks left behind: nothing points at "
                    "such a stack, it "
                    "does not unwind to a root, or its code allows both readings",
                    format_count(count, "stack") + (count == 1 ? " is" : " are")));
  }
  for (const auto& [id, routine] : profile.switch_routines) {
    if (routine.kind != "copy" || status.parked_unlisted) continue;
    spots.push_back(fmt::format("tasks that {} parks cannot be found, because {}",
                                routine_name(routine), routine.reason));
  }
  if (status.scans != 0 && !status.parked_unlisted && !shows_parked_fibers(profile)) {
    spots.push_back(explain_no_parked_fibers(profile));
  }
  return spots;
}

}  // namespace fiberscope
