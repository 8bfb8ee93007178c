// Takes out the samples of tasks that only looked parked, because they had finished.
#include <algorithm>
#include <unordered_set>

#include "recording/profile.hpp"

namespace fiberscope {
namespace {

// A pool may resume a finished task's stack to run another body, under the same id. Each life after
// the first gets an id of its own.
class Lives {
 public:
  explicit Lives(Profile& profile) : profile_(profile) {
    const auto note = [&](TaskId task) { last_id_ = std::max(last_id_, task); };
    for (const auto& entry : profile.tasks) note(entry.first);
    for (const Sample& sample : profile.samples) note(sample.task);
    for (const TraceEvent& event : profile.trace) note(std::max(event.task, event.other));
  }

  // Call these in order of time.
  void end(TaskId task, Cycles when) { later_[task].push_back({when, TaskId{}}); }

  // Who had that id at the time.
  TaskId at(TaskId task, Cycles when) {
    const auto found = later_.find(task);
    if (found == later_.end()) return task;
    const auto after = std::ranges::lower_bound(found->second, when, {}, &Life::after);
    if (after == found->second.begin()) return task;
    Life& life = *std::prev(after);
    if (life.id == TaskId{}) {
      life.id = last_id_ = TaskId{static_cast<std::uint64_t>(last_id_) + 1};
      profile_.tasks[life.id] = {.id = life.id, .pointer = profile_.task(task).pointer};
      ++profile_.status.fibers;
    }
    return life.id;
  }

 private:
  struct Life {
    Cycles after;
    TaskId id;  // Zero until something has happened in it.
  };

  Profile& profile_;
  TaskId last_id_{};
  std::unordered_map<TaskId, std::vector<Life>> later_;
};

// The end comes right after the last switch away from the task, not when a tick noticed it.
void end_in_trace(const std::unordered_map<TaskId, Cycles>& ends, std::vector<TraceEvent>& trace) {
  using Kind = TraceEvent::Kind;
  std::unordered_set<TaskId> done;
  std::vector<TraceEvent> reversed;
  for (auto event = trace.rbegin(); event != trace.rend(); ++event) {
    // The process logged this one late, when the stack was used again.
    if (event->kind == Kind::kEnd && ends.contains(event->task)) continue;
    const bool is_last = event->kind == Kind::kSwitch && ends.contains(event->other) &&
                         done.insert(event->other).second;
    reversed.push_back(*event);
    if (!is_last) continue;
    reversed.back().other = {};
    reversed.push_back({event->cycles, event->other, {}, event->worker, 0, Kind::kEnd});
  }
  trace.assign(reversed.rbegin(), reversed.rend());
}

}  // namespace

void remove_finished_tasks(Profile& profile) {
  std::unordered_set<StackId> exits;
  for (const SuspectStack& suspect : profile.suspects) {
    if (suspect.verdict == SuspectStack::Verdict::kFinished) exits.insert(suspect.stack);
  }
  if (exits.empty()) return;

  Lives lives(profile);
  std::unordered_map<TaskId, Cycles> ends;
  std::size_t kept = 0;
  for (Sample sample : profile.samples) {
    if (sample.state != TaskState::kParked || sample.dropped() || !exits.contains(sample.stack)) {
      sample.task = lives.at(sample.task, sample.cycles);
      profile.samples[kept++] = sample;
      continue;
    }
    ends.emplace(lives.at(sample.task, sample.cycles), sample.cycles);
    lives.end(sample.task, sample.cycles);
    --profile.counts.attempted;
    --profile.counts.recorded;
    profile.counts.recorded_weight_ns -= sample.weight_ns;
  }
  profile.samples.resize(kept);

  for (Marker& marker : profile.markers) marker.task = lives.at(marker.task, marker.cycles);
  for (Allocation& made : profile.allocations) {
    made.task = lives.at(made.task, made.cycles);
    if (made.free) made.free->task = lives.at(made.free->task, made.free->cycles);
  }
  for (TraceEvent& event : profile.trace) {
    if (event.kind == TraceEvent::Kind::kEnd && ends.contains(event.task)) continue;
    event.task = lives.at(event.task, event.cycles);
    event.other = lives.at(event.other, event.cycles);
  }
  end_in_trace(ends, profile.trace);
}

}  // namespace fiberscope
