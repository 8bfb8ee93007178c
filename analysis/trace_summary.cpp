#include "analysis/trace_summary.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "analysis/labels.hpp"
#include "loop_frames.hpp"

namespace fiberscope {
namespace {

// Only this many are kept of each ranking, since a trace may have millions of tasks.
constexpr std::size_t kMostSlowest = 10;

// Keeps `top` falling by `measure`, and rising by id among equals.
void offer(std::vector<TaskTimes>& top, const TaskTimes& task,
           std::uint64_t (*measure)(const TaskTimes&)) {
  const auto rank = [&](const TaskTimes& each) { return std::pair(~measure(each), each.task); };
  top.insert(std::ranges::upper_bound(top, rank(task), {}, rank), task);
  if (top.size() > kMostSlowest) top.pop_back();
}

void find_rivals(const Selection& selection, const TaskSpan& delay, TaskStory& story) {
  const Profile& profile = selection.profile();
  const auto process = [&](TaskId task) {
    return process_of(selection.processes(), {.task = task});
  };
  const std::optional<WorkerId> pinned = profile.task(delay.task).sticky_worker;
  const auto overlap = [&](TaskId task, std::optional<WorkerId> worker, std::uint64_t begin,
                           std::uint64_t end) -> std::uint64_t {
    const TimeRange shared = TimeRange{begin, end}.clipped_to({delay.begin_ns, delay.end_ns});
    const bool competes = !shared.empty() && worker && (!pinned || worker == pinned) &&
                          process(task) == process(delay.task);
    return competes ? shared.length() : 0;
  };

  std::unordered_map<TaskId, std::uint64_t> ran;
  for_each_span_unfiltered(selection, [&](const TaskSpan& span) {
    if (span.kind != SpanKind::kRunning) return;
    const std::uint64_t ns = overlap(span.task, span.worker, span.begin_ns, span.end_ns);
    if (ns != 0) ran[span.task] += ns;
  });

  // Takes idle time out again, or a scheduler with nothing to do would seem to cause the delay.
  const std::vector<LoopFrames> frames = find_loop_frames(profile);
  const std::uint64_t period = profile.header.period_ns;
  for (const Sample& sample : profile.samples) {
    const std::uint64_t ns = overlap(sample.task, sample.worker, sample.round * period,
                                     (sample.round + sample.ticks) * period);
    if (ns == 0 || sample.dropped() || !ran.contains(sample.task)) continue;
    const LoopFrames loop = frames[static_cast<std::size_t>(sample.stack)];
    const bool thread_sleeps = sample.state == SampleState::kSleeping && !loop.in_uv_run &&
                               profile.task(sample.task).is_thread && sample.worker != delay.worker;
    if (!sample.idle && !loop.polls && !loop.dispatches && !thread_sleeps) continue;
    const std::uint64_t idle = std::min(ns, ran[sample.task]);
    ran[sample.task] -= idle;
    story.idle_meanwhile_ns += idle;
  }

  std::map<std::string, Rival> by_name;
  for (const auto& [task, ns] : ran) {
    if (ns == 0) continue;
    Rival& rival = by_name[task_kind(profile, task)];
    ++rival.tasks;
    rival.running_ns += ns;
  }
  for (const auto& [name, rival] : by_name) {
    story.ran_meanwhile.push_back({name, rival.tasks, rival.running_ns});
  }
  std::ranges::stable_sort(story.ran_meanwhile, std::greater{}, &Rival::running_ns);
}

}  // namespace

std::uint64_t SpanTimes::lifetime_ns() const {
  return std::accumulate(by_kind.begin(), by_kind.end(), std::uint64_t{0});
}

void TaskTimes::add(const TaskSpan& span) {
  times.add(span);
  if (span.then_ran && (!worst_delay || span.duration_ns() > worst_delay_ns())) worst_delay = span;
}

std::uint64_t percentile_of(const std::vector<std::uint64_t>& rising_ns, unsigned percent) {
  return rising_ns.at((rising_ns.size() * percent + 99) / 100 - 1);
}

TraceSummary summarize_trace(const Selection& selection) {
  const Profile& profile = selection.profile();
  struct Entry {
    TaskTimes totals;
    NameTimes* name = nullptr;
    bool was_made = false;
  };
  std::map<std::string, NameTimes> names;
  std::unordered_map<TaskId, Entry> tasks;
  TraceSummary summary;
  for_each_span(selection, [&](const TaskSpan& span) {
    Entry& entry = tasks[span.task];
    if (entry.name == nullptr) {
      entry = {{span.task}, &names[task_kind(profile, span.task)]};
      ++entry.name->tasks;
      summary.passed_over += profile.task(span.task).was_passed_over ? 1 : 0;
    }
    entry.totals.add(span);
    entry.name->times.add(span);
    if (span.then_ran) entry.name->delays_ns.push_back(span.duration_ns());
  });

  for (const TraceEvent& event : profile.trace) {
    const bool is_end = event.kind == TraceEvent::Kind::kEnd;
    const auto task =
        is_end || event.kind == TraceEvent::Kind::kCreate ? tasks.find(event.task) : tasks.end();
    // Of those that were passed over, samples give a kind mostly to the slow ones.
    if (task == tasks.end() || profile.task(event.task).was_passed_over) continue;
    const std::uint64_t time_ns = profile.time_ns(event.cycles);
    const bool is_inside =
        time_ns >= selection.filter().from_ns && time_ns <= selection.filter().to_ns;
    if (std::exchange(task->second.was_made, !is_end && is_inside) && is_end && is_inside) {
      task->second.name->lifetimes_ns.push_back(task->second.totals.times.lifetime_ns());
    }
  }

  for (auto& [name, times] : names) {
    times.name = name;
    std::ranges::sort(times.delays_ns);
    std::ranges::sort(times.lifetimes_ns);
    summary.names.push_back(std::move(times));
  }
  std::ranges::stable_sort(summary.names, std::greater{}, [](const NameTimes& name) {
    return name.times.of(SpanKind::kRunning) + name.times.of(SpanKind::kReady);
  });
  for (const auto& [task, entry] : tasks) {
    if (!profile.task(task).is_thread) {
      offer(summary.longest_lived, entry.totals,
            [](const TaskTimes& each) { return each.times.lifetime_ns(); });
    }
    if (entry.totals.worst_delay) {
      offer(summary.most_delayed, entry.totals,
            [](const TaskTimes& each) { return each.worst_delay_ns(); });
    }
  }
  return summary;
}

TaskStory tell_story(const Selection& selection, TaskId task) {
  TaskStory story{.totals = {task}};
  for_each_span(selection, [&](const TaskSpan& span) {
    if (span.task != task) return;
    story.totals.add(span);
    story.history.push_back(span);
  });
  if (story.history.empty()) {
    throw UserError(fmt::format("the trace has nothing of task {}{}",
                                static_cast<std::uint64_t>(task),
                                selection.is_everything() ? "" : " that passes the filters"));
  }
  if (story.totals.worst_delay) find_rivals(selection, *story.totals.worst_delay, story);
  return story;
}

}  // namespace fiberscope
