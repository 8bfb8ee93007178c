#include "missed_processes.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "analysis/text.hpp"
#include "base/proc_files.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// A process that ends sooner gets no recording of its own either.
constexpr auto kShortestReported = 100ms;
// Looks are 10 ms apart at first, when scripts start their programs, and slow down to this.
constexpr auto kLongestGap = 250ms;
// With very many processes the gap grows further, to keep the cost to 0.5% of a core. That is after
// an allowance, or one slow look would hide the whole of a short script.
constexpr int kTimePerCost = 200;
constexpr auto kFreeCost = 200ms;
// Bounds the memory under a build that runs for days.
constexpr std::size_t kMostRemembered = 10'000;

std::chrono::nanoseconds own_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

struct Advice {
  std::string cause;
  std::string next_step;
};

Advice advice_for(const MissedProcess& process) {
  const std::string move_record = ", or move `fiberscope record --` to just before that program";
  const std::string keep_both = "Pass on LD_PRELOAD and FIBERSCOPE_*" + move_record;
  switch (process.obstacle) {
    case Obstacle::kPrivileged:
      return {"it is setuid or setgid or has file capabilities, or was started by such a program",
              "The loader preloads nothing there. Profile a plain copy, or start `fiberscope "
              "record` as the user that it runs as"};
    case Obstacle::kStatic:
      return {"it is linked statically, so nothing can be preloaded into it",
              "Link it dynamically, or link fiberscope::static into it and use a session"};
    case Obstacle::k32Bit: return {"it is a 32-bit program", "Profile a 64-bit build of it"};
    case Obstacle::kEnvironmentCleared:
      return {"its environment was cleared before it started", keep_both};
    case Obstacle::kPreloadReplaced:
      return {"LD_PRELOAD was replaced with " + fit(process.preload, 60) + " before it started",
              "Add to it instead, as in LD_PRELOAD=\"$LD_PRELOAD:LIBRARY\"" + move_record};
    case Obstacle::kPreloadRemoved:
      return {"LD_PRELOAD was taken out of its environment", keep_both};
    case Obstacle::kRequestRemoved:
      return {"FIBERSCOPE_RECORD was taken out of its environment", keep_both};
    case Obstacle::kNotLoaded: break;
  }
  return {"its loader did not load the library that LD_PRELOAD names",
          "Its user must be able to read that file, at the same path in any chroot or container"};
}

}  // namespace

MissedProcessWatch::Clock::duration MissedProcessWatch::look_if_due() {
  if (Clock::now() >= next_look_) {
    const auto before = own_cpu_time();
    look();
    cost_ += own_cpu_time() - before;
    const Clock::time_point now = Clock::now();
    next_look_ = std::max(now + std::clamp<Clock::duration>((now - start_) / 4, 10ms, kLongestGap),
                          start_ + (cost_ - kFreeCost) * kTimePerCost);
  }
  return std::max<Clock::duration>(next_look_ - Clock::now(), 0ns);
}

void MissedProcessWatch::look() {
  const std::set<pid_t> all = all_processes();
  std::erase_if(unrelated_, [&](pid_t pid) { return !all.contains(pid); });
  std::map<pid_t, ProcessStat> stats;
  for (const pid_t pid : all) {
    if (unrelated_.contains(pid) || pid == getpid()) continue;
    if (auto stat = read_process_stat(process_folder(pid))) stats.emplace(pid, std::move(*stat));
  }

  std::map<pid_t, Descendant> found;
  for (const auto& [pid, stat] : stats) {
    // `record` is a subreaper, so orphans stay below it. Reused ids could make the chain a loop.
    pid_t ancestor = stat.parent;
    for (std::size_t steps = 0; steps < stats.size() && stats.contains(ancestor); ++steps) {
      ancestor = stats.at(ancestor).parent;
    }
    if (ancestor == getpid()) {
      if (stat.state != 'Z') found.emplace(pid, examine(pid, stat.image));
    } else if (ancestor == 0 || unrelated_.contains(ancestor)) {
      unrelated_.insert(pid);
    }
  }
  descendants_ = std::move(found);
}

MissedProcessWatch::Descendant MissedProcessWatch::examine(pid_t pid, const std::string& image) {
  const auto known = descendants_.find(pid);
  if (known == descendants_.end() || known->second.image != image) {
    return {image, Clock::now(), find_obstacle(pid)};
  }
  Descendant& same = known->second;
  if (!same.suspected || Clock::now() - same.first_seen < kShortestReported) return same;
  // The first look names the cause, since a program may write over its environment later.
  if (find_obstacle(pid) && missed_.size() < kMostRemembered) {
    // After an exec, it is the later program that the user knows.
    std::erase_if(missed_, [&](const MissedProcess& earlier) { return earlier.pid == pid; });
    missed_.push_back(*same.suspected);
  }
  same.suspected.reset();
  return same;
}

std::vector<std::string> explain(const std::vector<MissedProcess>& missed) {
  // For each obstacle, so that its advice stays on one or two lines.
  constexpr std::size_t kMostNamed = 3;
  std::map<Obstacle, std::vector<const MissedProcess*>> groups;
  for (const MissedProcess& process : missed) groups[process.obstacle].push_back(&process);
  std::vector<std::string> lines;
  for (const auto& [obstacle, group] : groups) {
    for (std::size_t i = 0; i < std::min(group.size(), kMostNamed); ++i) {
      lines.push_back(fmt::format("process {}, {}, was not profiled: {}.", group[i]->pid,
                                  fit(group[i]->command, 60), advice_for(*group[i]).cause));
    }
    if (group.size() > kMostNamed) {
      lines.push_back(fmt::format("  The same kept out {} more.", group.size() - kMostNamed));
    }
    lines.push_back("  " + advice_for(*group.front()).next_step + ".");
  }
  return lines;
}

}  // namespace fiberscope
