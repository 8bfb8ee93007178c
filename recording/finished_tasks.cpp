// Takes out the samples of tasks that only looked parked, because they had finished.
#include <algorithm>
#include <unordered_set>
#include <utility>

#include "recording/format/steps.hpp"
#include "recording/profile.hpp"

namespace fiberscope {
namespace {

// A pool may resume a finished task's stack to run another body, which the process records under
// the same id. Each body is a life of that id, and each after the first gets an id of its own.
class Lives {
 public:
  explicit Lives(Profile& profile) : profile_(profile), last_id_(highest_task_id(profile)) {}

  // Takes the sample of a task that had finished. Call it in order of time.
  void end(const Sample& sample) {
    ended_.insert(at(sample.task, sample.cycles));
    // The sample was stamped before the walk, so the task's last moments may come after the stamp.
    // In the next rounds that the sample stands for, the stack is known to have been at rest.
    const Round at_rest = sample.round + std::min<Round>(sample.ticks - 1, 2);
    later_[sample.task].push_back(
        {std::max(profile_.time_ns(sample.cycles), at_rest * profile_.header.period_ns)});
  }

  // The id of the life that `task` was in at that time.
  TaskId at(TaskId task, Cycles when) {
    Life* life = find(task, when);
    if (life == nullptr) return task;
    if (life->id == TaskId{}) begin(*life, task);
    return life->id;
  }

  // Whether whoever had that id at the time did anything, and was not seen to finish.
  bool is_unfinished(TaskId task, Cycles when) {
    const Life* life = find(task, when);
    const TaskId id = life == nullptr ? task : life->id;
    return id != TaskId{} && !ended_.contains(id);
  }

  [[nodiscard]] const std::unordered_set<TaskId>& ended() const { return ended_; }

 private:
  struct Life {
    std::uint64_t after_ns = 0;
    TaskId id{};  // Zero until something has happened in it.
  };

  // Null in the first life.
  Life* find(TaskId task, Cycles when) {
    const auto found = later_.find(task);
    if (found == later_.end()) return nullptr;
    const auto next =
        std::ranges::lower_bound(found->second, profile_.time_ns(when), {}, &Life::after_ns);
    return next == found->second.begin() ? nullptr : &*std::prev(next);
  }

  void begin(Life& life, TaskId task) {
    life.id = last_id_ = TaskId{static_cast<std::uint64_t>(last_id_) + 1};
    profile_.tasks[life.id] = {.id = life.id, .pointer = profile_.task(task).pointer};
    ++profile_.status.fibers;
    // An earlier call of remove_finished_tasks may have made `task`.
    const auto made = profile_.later_lives.find(task);
    const TaskId written = made == profile_.later_lives.end() ? task : made->second.written_as;
    profile_.later_lives[life.id] = {written, life.after_ns};
  }

  Profile& profile_;
  TaskId last_id_;
  std::unordered_map<TaskId, std::vector<Life>> later_;
  std::unordered_set<TaskId> ended_;
};

void remove_samples(const std::unordered_set<StackId>& exits, Lives& lives, Profile& profile) {
  std::size_t kept = 0;
  for (Sample sample : profile.samples) {
    if (sample.state != SampleState::kParked || sample.dropped() || !exits.contains(sample.stack)) {
      sample.task = lives.at(sample.task, sample.cycles);
      profile.samples[kept++] = sample;
      continue;
    }
    lives.end(sample);
    --profile.counts.attempted;
    --profile.counts.recorded;
    profile.counts.recorded_weight_ns -= sample.weight_ns;
    profile.counts.stale_sticky_walked -= sample.stale_sticky ? 1 : 0;
  }
  profile.samples.resize(kept);
}

// Adds a kCreate event where the trace first names a later life.
void rename_in_trace(Lives& lives, std::vector<TraceEvent>& trace) {
  using Kind = TraceEvent::Kind;
  std::unordered_set<TaskId> made;
  std::vector<TraceEvent> renamed;
  renamed.reserve(trace.size());
  for (TraceEvent event : trace) {
    // The process logs the end of a finished task late, when its stack is given to another.
    if (event.kind == Kind::kEnd && !lives.is_unfinished(event.task, event.cycles)) continue;
    for (TaskId* task : {&event.task, &event.other}) {
      const TaskId written = std::exchange(*task, lives.at(*task, event.cycles));
      if (*task != written && made.insert(*task).second) {
        renamed.push_back({event.cycles, *task, {}, event.worker, 0, Kind::kCreate});
      }
    }
    renamed.push_back(event);
  }
  trace = std::move(renamed);
}

// A task ends at the last switch away from it, not when a tick noticed.
void end_in_trace(std::unordered_set<TaskId> ended, std::vector<TraceEvent>& trace) {
  using Kind = TraceEvent::Kind;
  std::vector<TraceEvent> reversed;
  reversed.reserve(trace.size());
  for (auto event = trace.rbegin(); event != trace.rend(); ++event) {
    reversed.push_back(*event);
    if (event->kind != Kind::kSwitch || ended.erase(event->other) == 0) continue;
    reversed.back().other = {};
    reversed.push_back({event->cycles, event->other, {}, event->worker, 0, Kind::kEnd});
  }
  trace.assign(reversed.rbegin(), reversed.rend());
}

void rename_in_markers(Lives& lives, Profile& profile) {
  for (Marker& marker : profile.markers) marker.task = lives.at(marker.task, marker.cycles);
}

void rename_in_allocations(Lives& lives, Profile& profile) {
  for (Allocation& made : profile.allocations) {
    made.task = lives.at(made.task, made.cycles);
    if (made.free) made.free->task = lives.at(made.free->task, made.free->cycles);
  }
}

void rewrite_trace(Lives& lives, Profile& profile) {
  rename_in_trace(lives, profile.trace);
  end_in_trace(lives.ended(), profile.trace);
}

// Gives each record the id of the life that its time falls in.
void rename_tasks(Lives& lives, Profile& profile) {
  using enum RecordKind;
  // highest_task_id() must look at each kind that has a task, too.
  static constexpr auto kSteps = std::to_array<PassStep<void (*)(Lives&, Profile&)>>({
      {{kMarker}, rename_in_markers},
      {{kAllocation, kFree}, rename_in_allocations},
      {{kEvent}, rewrite_trace},
      // remove_samples() has done these, since it finds where the lives end.
      {{kSample, kClose, kRetraction}},
      // These name a task but have no time, so they stay with its first life.
      {{kTask, kWait, kStackUse, kSpawnStack, kEntryStack}},
      // These name no task.
      {{kNode, kWorker, kModule, kRun, kStatus, kText, kSymbol, kSymbolNote, kEnding, kLabelSet,
        kCounter, kWindow, kSwitchRoutine, kSuspectStack, kVerdict, kLoadedFunction}},
  });
  run_steps<kSteps>(lives, profile);
}

}  // namespace

TaskId highest_task_id(const Profile& profile) {
  TaskId highest{};
  const auto note = [&](TaskId task) { highest = std::max(highest, task); };
  for (const auto& entry : profile.tasks) note(entry.first);
  for (const auto& entry : profile.waits) note(entry.second.holder);
  for (const Sample& sample : profile.samples) note(sample.task);
  for (const TraceEvent& event : profile.trace) note(std::max(event.task, event.other));
  for (const Marker& marker : profile.markers) note(marker.task);
  for (const Allocation& made : profile.allocations) {
    note(std::max(made.task, made.free ? made.free->task : TaskId{}));
  }
  return highest;
}

void backdate_unannounced_ends(Profile& profile) {
  using Kind = TraceEvent::Kind;
  const auto is_followed = [](const auto& entry) { return entry.second.followed(); };
  if (std::ranges::none_of(profile.switch_routines, is_followed)) return;
  std::unordered_set<TaskId> parked;
  std::unordered_set<TaskId> ended;
  std::vector<TraceEvent> kept;
  kept.reserve(profile.trace.size());
  for (const TraceEvent& event : profile.trace) {
    // Its last switch may be among the events that were lost.
    if (event.kind == Kind::kGap) parked.clear();
    if (event.kind == Kind::kSwitch) {
      parked.insert(event.other);
      parked.erase(event.task);
    }
    // A name comes from the hooks, which announce the end too.
    if (event.kind == Kind::kEnd && parked.erase(event.task) != 0 &&
        profile.task(event.task).name.empty()) {
      ended.insert(event.task);
    } else {
      kept.push_back(event);
    }
  }
  profile.trace = std::move(kept);
  if (!ended.empty()) end_in_trace(std::move(ended), profile.trace);
}

void remove_finished_tasks(Profile& profile) {
  std::unordered_set<StackId> exits;
  for (const SuspectStack& suspect : profile.suspects) {
    if (suspect.verdict == SuspectStack::Verdict::kFinished) exits.insert(suspect.stack);
  }
  // A task whose frames could not be trusted is parked with an empty stack, and has not finished.
  exits.erase(StackId::kEmpty);
  if (exits.empty()) return;

  Lives lives(profile);
  remove_samples(exits, lives, profile);
  rename_tasks(lives, profile);
}

}  // namespace fiberscope
