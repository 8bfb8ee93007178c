#include "analysis/trace.hpp"

#include <algorithm>
#include <utility>

namespace fiberscope {
namespace {

using Kind = TraceEvent::Kind;

// The times in which some worker lost events. That worker may have woken or run any task that
// was not running elsewhere.
class Gaps {
 public:
  Gaps() = default;
  explicit Gaps(std::vector<std::pair<std::uint64_t, std::uint64_t>> by_end)
      : gaps_(std::move(by_end)) {
    for (std::size_t i = gaps_.size(); i > 1; --i) {
      gaps_[i - 2].first = std::min(gaps_[i - 2].first, gaps_[i - 1].first);
    }
  }

  // How long what was known at `time_ns` stays certain.
  [[nodiscard]] std::uint64_t certain_until(std::uint64_t time_ns) const {
    const auto gap = std::ranges::partition_point(
        gaps_, [&](const auto& other) { return other.second <= time_ns; });
    return gap == gaps_.end() ? UINT64_MAX : gap->first;
  }

 private:
  std::vector<std::pair<std::uint64_t, std::uint64_t>> gaps_;
};

class Replay {
 public:
  Replay(const Selection& selection, const SpanVisitor& visit)
      : profile_(selection.profile()), processes_(selection.processes()), visit_(visit) {}

  void run() {
    find_gaps();
    for (const TraceEvent& event : profile_.trace) take(event, profile_.time_ns(event.cycles));
    std::vector<TaskId> alive;
    for (const auto& [task, life] : lives_) {
      if (!life.ended) alive.push_back(task);
    }
    std::ranges::sort(alive);
    for (const TaskId task : alive) {
      const ProcessInfo& process = processes_[process_index(task)];
      // Not the process's duration, which goes on after its recording is full.
      close(lives_.at(task), process.start_ns + process.recorded_ns);
    }
  }

 private:
  struct Life {
    TaskSpan span;               // The one that is open.
    std::uint64_t since_ns = 0;  // A lost event after this may have changed the state.
    std::optional<TaskId> woken_while_running;
    bool ended = false;
  };
  struct Lane {
    TaskId running{};
    std::uint64_t last_event_ns = 0;
  };

  [[nodiscard]] std::size_t process_index(TaskId task, std::optional<WorkerId> worker = {}) const {
    const ProcessInfo* process = process_of(processes_, {.task = task, .worker = worker});
    return process == nullptr ? 0 : static_cast<std::size_t>(process - processes_.data());
  }

  // If no events were lost, every gap is a pause of the recording. It then began with the pause,
  // however long its worker had been silent before.
  [[nodiscard]] std::uint64_t earliest_gap(std::uint64_t end_ns) const {
    if (profile_.status.lost_events != 0 || processes_.size() != 1) return 0;
    const auto later = std::ranges::partition_point(
        profile_.pauses, [&](const auto& pause) { return pause.first <= end_ns; });
    return later == profile_.pauses.begin() ? 0 : std::prev(later)->first;
  }

  void find_gaps() {
    gaps_.resize(processes_.size());
    if (std::ranges::count(profile_.trace, Kind::kGap, &TraceEvent::kind) == 0) return;
    std::vector<std::vector<std::pair<std::uint64_t, std::uint64_t>>> found(processes_.size());
    std::map<std::pair<std::size_t, std::optional<WorkerId>>, Cycles> last;
    for (const TraceEvent& event : profile_.trace) {
      const std::size_t process = process_index(event.task, event.worker);
      const Cycles before = std::exchange(last[{process, event.worker}], event.cycles);
      if (event.kind != Kind::kGap) continue;
      const std::uint64_t end_ns = profile_.time_ns(event.cycles);
      found[process].emplace_back(std::max(profile_.time_ns(before), earliest_gap(end_ns)), end_ns);
    }
    for (std::size_t i = 0; i < found.size(); ++i) gaps_[i] = Gaps(std::move(found[i]));
  }

  // Null for no task, and for one that has ended.
  Life* life_of(TaskId task) {
    if (task == TaskId{}) return nullptr;
    const auto [entry, is_new] = lives_.try_emplace(task);
    if (is_new) entry->second.span = {task, processes_[process_index(task)].start_ns};
    return entry->second.ended ? nullptr : &entry->second;
  }

  // Leaves an unknown span open.
  void close(Life& life, std::uint64_t now) {
    TaskSpan span = life.span;
    now = std::max(now, span.begin_ns);
    life.span = {span.task, now};
    span.end_ns = now;
    if (span.kind == SpanKind::kReady || span.kind == SpanKind::kParked) {
      const std::uint64_t certain = gaps_[process_index(span.task)].certain_until(life.since_ns);
      if (certain < now) {
        TaskSpan known = span;
        known.end_ns = std::max(certain, span.begin_ns);
        known.then_ran = false;
        known.worker.reset();
        if (known.duration_ns() != 0) visit_(known);
        span = {span.task, known.end_ns, now};
      }
    }
    if (span.duration_ns() != 0 || span.then_ran) visit_(span);
  }

  // Call it when the next event contradicts the open span, which means that events were lost.
  static void doubt(Life& life) {
    life.span = {life.span.task, life.span.begin_ns};
    life.woken_while_running.reset();
  }

  Life* running_on(WorkerId worker, const Lane& lane) {
    Life* life = life_of(lane.running);
    const bool runs =
        life != nullptr && life->span.kind == SpanKind::kRunning && life->span.worker == worker;
    return runs ? life : nullptr;
  }

  void leave(Life& life, const TraceEvent& event, std::uint64_t now) {
    if (life.span.kind != SpanKind::kRunning || life.span.worker != event.worker) {
      const bool woken = life.span.kind == SpanKind::kReady;
      const TaskId waker = life.span.woken_by;
      doubt(life);
      if (woken) life.woken_while_running = waker;
      // It arrived unseen, and may have been woken unseen too.
      life.since_ns = life.span.begin_ns;
    }
    close(life, now);
    if (const auto waker = std::exchange(life.woken_while_running, std::nullopt)) {
      life.span.kind = SpanKind::kReady;
      life.span.woken_by = *waker;
      life.since_ns = now;
    } else {
      // `since_ns` stays at its arrival: a wake that was lost while it ran would hold now.
      life.span.kind = SpanKind::kParked;
      life.span.wait = event.wait;
    }
  }

  void arrive(Life& life, const TraceEvent& event, std::uint64_t now) {
    if (life.span.kind == SpanKind::kRunning) doubt(life);
    if (life.span.kind == SpanKind::kReady) {
      life.span.then_ran = true;
      life.span.worker = event.worker;
    }
    close(life, now);
    life.span.kind = SpanKind::kRunning;
    life.span.worker = event.worker;
    life.since_ns = now;
  }

  void wake(Life& life, TaskId waker, std::uint64_t now) {
    if (life.span.kind == SpanKind::kRunning) {
      if (!life.woken_while_running) life.woken_while_running = waker;
      return;
    }
    if (life.span.kind == SpanKind::kReady &&
        gaps_[process_index(life.span.task)].certain_until(life.since_ns) >= now) {
      return;
    }
    close(life, now);
    life.span.kind = SpanKind::kReady;
    life.span.woken_by = waker;
    life.since_ns = now;
  }

  void take_on_worker(const TraceEvent& event, std::uint64_t now) {
    Lane& lane = lanes_[*event.worker];
    if (event.kind == Kind::kGap) {
      if (Life* life = running_on(*event.worker, lane)) {
        close(*life, lane.last_event_ns);
        doubt(*life);
      }
    } else if (event.kind == Kind::kSwitch) {
      if (lane.running != event.other) {
        if (Life* life = running_on(*event.worker, lane)) doubt(*life);
      }
      if (Life* life = life_of(event.other)) leave(*life, event, now);
      if (Life* life = life_of(event.task)) arrive(*life, event, now);
      lane.running = event.task;
    }
    lane.last_event_ns = now;
  }

  void take(const TraceEvent& event, std::uint64_t now) {
    if (event.worker) take_on_worker(event, now);
    if (event.kind == Kind::kSwitch || event.kind == Kind::kGap) return;
    if (event.kind == Kind::kCreate) {
      if (event.task == TaskId{}) return;
      lives_.try_emplace(event.task, Life{{event.task, now, now, SpanKind::kParked}, now});
    } else if (Life* life = life_of(event.task); life != nullptr && event.kind == Kind::kWake) {
      wake(*life, event.other, now);
    } else if (life != nullptr) {
      close(*life, now);
      life->ended = true;
    }
  }

  const Profile& profile_;
  std::span<const ProcessInfo> processes_;
  const SpanVisitor& visit_;
  std::vector<Gaps> gaps_;  // By process.
  std::unordered_map<TaskId, Life> lives_;
  std::unordered_map<WorkerId, Lane> lanes_;
};

bool has_state(const Filter& filter, SpanKind kind) {
  constexpr std::array kStates = {SampleState::kRunning, SampleState::kReady, SampleState::kParked};
  if (kind == SpanKind::kUnknown) return filter.states == Filter().states;
  return (filter.states >> static_cast<unsigned>(kStates.at(static_cast<std::size_t>(kind))) &
          1U) != 0;
}

}  // namespace

std::string_view name_of(SpanKind kind) {
  constexpr std::array<std::string_view, 4> kNames = {"running", "ready", "parked", "unknown"};
  return kNames.at(static_cast<std::size_t>(kind));
}

void for_each_span_unfiltered(const Selection& selection, const SpanVisitor& visit) {
  Replay(selection, visit).run();
}

void for_each_span(const Selection& selection, const SpanVisitor& visit) {
  if (selection.is_everything()) return for_each_span_unfiltered(selection, visit);
  const Profile& profile = selection.profile();
  const Filter& filter = selection.filter();
  std::unordered_map<TaskId, bool> tasks;
  const auto of_chosen_task = [&](const TaskSpan& span) {
    const auto [chosen, is_new] = tasks.try_emplace(span.task);
    if (is_new) chosen->second = filter.tasks.contains(profile, span.task);
    return chosen->second;
  };
  const auto on_chosen_worker = [&](const TaskSpan& span) {
    const auto worker =
        span.kind == SpanKind::kRunning ? span.worker : profile.task(span.task).sticky_worker;
    return worker && filter.threads.contains(*worker, profile.worker(*worker).name);
  };
  for_each_span_unfiltered(selection, [&](TaskSpan span) {
    if (span.end_ns <= filter.from_ns || span.begin_ns >= filter.to_ns) return;
    const TimeRange kept = TimeRange{span.begin_ns, span.end_ns}.clipped_to(filter.time_range());
    span.begin_ns = kept.begin;
    span.end_ns = kept.end;
    if (has_state(filter, span.kind) && (filter.tasks.is_everything() || of_chosen_task(span)) &&
        (filter.threads.is_everything() || on_chosen_worker(span))) {
      visit(span);
    }
  });
}

bool has_wakes(const Profile& profile) {
  return std::ranges::find(profile.trace, Kind::kWake, &TraceEvent::kind) != profile.trace.end();
}

}  // namespace fiberscope
