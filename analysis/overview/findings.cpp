// Each rule here is meant to stay silent about a healthy program.
#include "analysis/findings.hpp"

#include <algorithm>
#include <future>
#include <numeric>
#include <set>

#include "analysis/deadlocks.hpp"
#include "analysis/stalls.hpp"
#include "analysis/text.hpp"
#include "tally.hpp"

namespace fiberscope {
namespace {

// Of each sort of finding, and of the lines under one.
constexpr std::size_t kMostFindings = 2;
constexpr std::size_t kMostDetails = 4;

std::string seconds(std::uint64_t ns) {
  return fmt::format("{:.3f}", static_cast<double>(ns) / 1e9);
}

class Finder {
 public:
  Finder(const Selection& selection, const std::vector<std::string>& more_plumbing)
      : selection_(selection),
        profile_(selection.profile()),
        places_(profile_, more_plumbing),
        tally_(profile_, places_) {}

  Overview of_recording() {
    auto stalls =
        std::async([&] { return find_stalls(selection_, default_stall_ns(profile_.run)); });
    for (const Sample& sample : selection_.samples()) tally_.add(sample, sample.weight_ns);
    Overview overview = tally_.summary();
    overview.span_ns = std::max(
        selection_.end_ns() - std::min(selection_.filter().from_ns, selection_.end_ns()), period());
    const bool is_moment = profile_.is_one_moment();
    if (may_have_deadlocks(profile_) || is_moment) {
      const bool ends_early =
          selection_.end_ns() < profile_.status.time_ns && selection_.end_ns() > 0;
      const TaskSnapshot end = snapshot_tasks(
          selection_, ends_early ? std::optional(selection_.end_ns() - 1) : std::nullopt);
      add_deadlocks(end);
      if (is_moment) add_blocked_workers(end);
    }
    add_deadlocks_of_each_process();
    if (!is_moment) add_stalls(stalls.get());
    if (!is_moment && has_whole_lives()) {
      add_pile_ups(tally_);
      add_slow_kinds();
    }
    overview.findings = std::move(findings_);
    return overview;
  }

  Overview of_moment(const TaskSnapshot& moment) {
    for (const TaskGroup& group : moment.groups) {
      for (const Sample* sample : group.samples) tally_.add(*sample, period());
    }
    Overview overview = tally_.summary();
    overview.span_ns = period();
    add_deadlocks(moment);
    add_blocked_workers(moment);
    if (!profile_.is_one_moment() && has_whole_lives()) {
      Tally whole(profile_, places_);
      for (const Sample& sample : selection_.samples()) whole.add(sample, sample.weight_ns);
      add_pile_ups(whole);
    }
    overview.findings = std::move(findings_);
    return overview;
  }

 private:
  [[nodiscard]] std::uint64_t period() const { return profile_.header.period_ns; }

  // Any other filter cuts a task's life into pieces, which say nothing of how long it took.
  [[nodiscard]] bool has_whole_lives() const {
    const Filter& filter = selection_.filter();
    return filter.suits_spans() && !filter.has_time_range() && filter.states == Filter().states &&
           filter.threads.text() == ThreadMask().text();
  }

  // Merged recordings end at different times.
  void add_deadlocks_of_each_process() {
    constexpr std::size_t kMostProcesses = 16;
    const std::span processes(selection_.processes());
    if (processes.size() == 1 || !may_have_deadlocks(profile_)) return;
    for (const ProcessInfo& process : processes.first(std::min(processes.size(), kMostProcesses))) {
      const std::uint64_t end_ns = std::min(process.start_ns + process.duration_ns,
                                            std::min(selection_.end_ns(), profile_.status.time_ns));
      if (end_ns >= selection_.filter().from_ns + 2 * period())
        add_deadlocks(snapshot_tasks(selection_, end_ns - 2 * period()));
    }
  }

  [[nodiscard]] std::vector<std::string> about_kind(const char* command, TaskId task) const {
    const std::string& name = profile_.task_name(task);
    if (name.empty()) return {command};
    std::string pattern;
    for (const char letter : name)
      pattern += std::string_view("*[\\,").find(letter) == std::string_view::npos ? letter : '?';
    return {command, "--tasks",
            (std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "name:" : "") +
                printable(pattern)};
  }

  void add_deadlocks(const TaskSnapshot& moment) {
    std::vector<Deadlock> deadlocks = find_deadlocks(selection_, moment);
    std::erase_if(deadlocks, [&](const Deadlock& cycle) {
      return deadlocked_.contains(cycle.front().sample->task);
    });
    for (const Deadlock& cycle : deadlocks) {
      for (const DeadlockMember& member : cycle) deadlocked_.insert(member.sample->task);
      if (findings_.size() == kMostFindings) continue;
      Finding finding{Finding::Kind::kDeadlock,
                      "Deadlock of " + format_count(cycle.size(), "task"),
                      {},
                      {"tasks"},
                      cycle.front().sample->task,
                      moment.time_ns,
                      moment.time_ns};
      if (deadlocks.size() > kMostFindings)
        finding.title += fmt::format(", one of {}", format_count(deadlocks.size()));
      if (selection_.filter().has_time_range() || selection_.processes().size() > 1)
        finding.command = {"tasks", "--at", seconds(moment.time_ns)};
      for (const DeadlockMember& member :
           std::span(cycle).first(std::min(cycle.size(), kMostDetails))) {
        finding.details.push_back(fmt::format(
            "{}, in {}, waits for {}", task_label(profile_, member.sample->task),
            places_.text(places_.of(*member.sample).place), describe_wait(profile_, member.wait)));
      }
      findings_.push_back(std::move(finding));
    }
  }

  // One moment cannot say for how long. A scheduler may well wait for work on a fiber's stack.
  void add_blocked_workers(const TaskSnapshot& moment) {
    std::size_t count = 0;
    for (const TaskGroup& group : moment.groups) {
      const Sample& sample = *group.example;
      const WaitInfo* wait = wait_of(profile_, sample);
      const bool is_in_fiber = sample.task != TaskId{} && !profile_.task(sample.task).is_thread;
      if (sample.state != SampleState::kSleeping || sample.idle ||
          sample.stack == StackId::kEmpty || deadlocked_.contains(sample.task) ||
          !places_.of(sample).is_own ||
          !(is_in_fiber || (wait != nullptr && wait->holder != TaskId{} &&
                            !profile_.task(wait->holder).is_thread))) {
        continue;
      }
      if (places_.of(sample).polls || count++ >= kMostFindings) continue;
      findings_.push_back(
          {Finding::Kind::kBlocked,
           fmt::format("Blocking call: {} holds {}, which runs no other task meanwhile",
                       task_label(profile_, sample.task), worker_label(profile_, sample.worker)),
           {"in " + places_.describe(sample)},
           {"tasks", "--states", "sleeping", "--all-frames"},
           sample.task,
           moment.time_ns,
           moment.time_ns});
      if (wait != nullptr)
        findings_.back().details.push_back("waits for " + describe_wait(profile_, *wait));
    }
  }

  void add_stalls(const std::vector<Stall>& stalls) {
    struct Alike {
      const Stall* longest = nullptr;
      std::size_t count = 0;
      std::uint64_t total_ns = 0;
    };
    std::map<std::pair<std::string, StallCause>, Alike> groups;
    for (const Stall& stall : stalls) {
      // A wait for a core is the machine's fault, and no task's.
      if (stall.computing_ns + stall.blocked_ns < default_stall_ns(profile_.run) ||
          stall.cause() == StallCause::kDescheduled || stall.example == nullptr ||
          stall.example->stack == StackId::kEmpty || deadlocked_.contains(stall.task)) {
        continue;
      }
      Alike& alike = groups[{task_kind(profile_, stall.task), stall.cause()}];
      if (alike.count++ == 0) alike.longest = &stall;
      alike.total_ns += stall.duration_ns;
    }
    std::vector<Alike> worst;
    worst.reserve(groups.size());
    for (const auto& entry : groups) worst.push_back(entry.second);
    std::ranges::stable_sort(worst, std::greater{}, &Alike::total_ns);
    worst.resize(std::min(worst.size(), kMostFindings));
    for (const auto& [stall, count, total_ns] : worst) {
      const bool is_blocked = stall->cause() == StallCause::kBlocked;
      stalling_.insert(task_kind(profile_, stall->task));
      findings_.push_back(
          {Finding::Kind::kStall,
           fmt::format("{}: {} kept its worker from other tasks {}, for {}{}",
                       is_blocked ? "Blocking call" : "No yield", task_kind(profile_, stall->task),
                       count == 1 ? "once" : format_count(count, "time"),
                       count == 1 ? "" : "up to ", format_duration(stall->duration_ns)),
           {(is_blocked ? "blocked in " : "computing in ") + places_.describe(*stall->example)},
           {"stalls"},
           stall->task,
           stall->start_ns,
           stall->start_ns + stall->duration_ns});
      const WaitInfo* wait = wait_of(profile_, *stall->example);
      if (wait != nullptr)
        findings_.back().details.push_back("waits for " + describe_wait(profile_, *wait));
    }
  }

  // Tasks that come to one place throughout the recording, and stay there. A program may end them
  // all as it exits, so its last tenth is not looked at.
  void add_pile_ups(const Tally& tally) {
    constexpr std::size_t kFewestTasks = 12;
    constexpr std::size_t kParts = 4;
    const Round span = selection_.end_ns() / period() * 9 / 10;
    // In less time, any queue has only those who came during it.
    constexpr std::uint64_t kShortestSpanNs = 250'000'000;
    if (span < kParts || span * period() < kShortestSpanNs) return;
    std::map<std::uint32_t, std::array<std::size_t, kParts>> arrivals;  // By row.
    for (const auto& [id, life] : tally.lives()) {
      // The wait of a task that was woken for the exit is no longer its last sample.
      const Sample& wait = *life.longest;
      if (wait.worker || wait.round + wait.ticks < span) continue;
      if (wait.round < span) ++arrivals[life.longest_row][wait.round * kParts / span];
    }
    std::size_t count = 0;
    for (const auto& [index, parts] : arrivals) {
      const std::size_t all = std::accumulate(parts.begin(), parts.end(), std::size_t{0});
      const Tally::Row& row = tally.rows()[index];
      // In a steady crowd, those who are there at the end have all come lately.
      const auto [fewest, most] = std::ranges::minmax(std::span(parts).subspan(1));
      if (all - parts[0] < kFewestTasks * 3 / 4 || 3 * fewest < most || 6 * parts[0] < most ||
          count++ >= kMostFindings)
        continue;
      const Sample& sample = *row.example;
      std::vector<std::string> command = about_kind("tasks", sample.task);
      findings_.push_back(
          {Finding::Kind::kPileUp,
           fmt::format("Tasks pile up: {} of {} came to one wait within {}, and none has left it",
                       format_count(all), tally.kind(row.kind), format_duration(span * period())),
           {state_label(profile_, sample) + " in " + places_.text(places_.of(sample).place)},
           command,
           sample.task,
           0,
           span * period()});
      piling_.insert(row.kind);
    }
  }

  // By the median time of a task that began and ended within the recording.
  void add_slow_kinds() {
    constexpr std::size_t kFewestSlow = 3;
    constexpr std::size_t kFewestQuick = 5;
    constexpr std::uint64_t kRatio = 8;
    std::map<std::uint32_t, std::vector<std::pair<std::uint64_t, TaskId>>> times;
    for (const auto& [id, life] : tally_.lives()) {
      const Round end = life.last->round + life.last->ticks;
      const ProcessInfo* process = process_of(selection_.processes(), *life.last);
      const Round rounds = process != nullptr ? process->duration_ns / period() : 0;
      if (life.is_thread || life.last->unclosed || 2 * (end - std::min(end, life.first)) > rounds)
        continue;
      if (!profile_.task_name(id).empty() && !piling_.contains(life.kind))
        times[life.kind].emplace_back(life.weight_ns, id);
    }
    std::multimap<std::uint64_t, std::uint32_t, std::greater<>> by_median;
    for (auto& [kind, list] : times) {
      std::ranges::sort(list);
      by_median.emplace(list[list.size() / 2].first, kind);
    }
    const auto quick = std::find_if(by_median.rbegin(), by_median.rend(), [&](const auto& entry) {
      return times[entry.second].size() >= kFewestQuick;
    });
    std::size_t count = 0;
    for (const auto& [median, kind] : by_median) {
      const auto& list = times[kind];
      if (quick == by_median.rend() || median < kRatio * std::max(quick->first, period()) ||
          list.size() < kFewestSlow || stalling_.contains(tally_.kind(kind)) ||
          count++ >= kMostFindings) {
        continue;
      }
      const TaskId task = list[list.size() / 2].second;
      const Tally::Life& life = tally_.lives().at(task);
      findings_.push_back(
          {Finding::Kind::kSlowKind,
           fmt::format("Slow kind: {} takes {} a task ({}), where {} takes {}{}", tally_.kind(kind),
                       format_duration(median), format_count(list.size(), "task"),
                       tally_.kind(quick->second), format_duration(quick->first),
                       quick->first <= period() ? " or less" : ""),
           {where_time_goes(kind)},
           about_kind("report", task),
           task,
           life.first * period(),
           (life.last->round + life.last->ticks) * period()});
    }
  }

  std::string where_time_goes(std::uint32_t kind) {
    const Tally::Row* most = nullptr;
    std::uint64_t all_ns = 0;
    for (const Tally::Row& row : tally_.rows()) {
      if (row.kind != kind) continue;
      all_ns += row.weight_ns;
      if (most == nullptr || row.weight_ns > most->weight_ns) most = &row;
    }
    if (most == nullptr) return {};
    const Sample& sample = *most->example;
    return fmt::format(
        "{} of that is {} in {}", format_share(most->weight_ns, all_ns),
        state_label(profile_, sample),
        sample.wait != 0 ? places_.text(places_.of(sample).place) : places_.describe(sample));
  }

  const Selection& selection_;
  const Profile& profile_;
  OwnPlaces places_;
  Tally tally_;
  std::vector<Finding> findings_;
  std::set<TaskId> deadlocked_;
  std::set<std::uint32_t> piling_;
  std::set<std::string> stalling_;
};

}  // namespace

Overview overview_of(const Selection& selection, const std::vector<std::string>& more_plumbing) {
  return Finder(selection, more_plumbing).of_recording();
}

Overview overview_of(const Selection& selection, const TaskSnapshot& moment,
                     const std::vector<std::string>& more_plumbing) {
  return Finder(selection, more_plumbing).of_moment(moment);
}

}  // namespace fiberscope
