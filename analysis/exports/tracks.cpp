#include "tracks.hpp"

#include <algorithm>

#include "analysis/labels.hpp"
#include "analysis/pair_map.hpp"
#include "analysis/trace.hpp"

namespace fiberscope {
namespace {

std::vector<TaskRun> sampled_runs(const Profile& profile, const Track& track) {
  const std::uint64_t period = profile.header.period_ns;
  std::vector<TaskRun> runs;
  for (const Sample* sample : track.samples) {
    const TaskId task = shown_task(*sample);
    if (sample->dropped() || sample->state != SampleState::kRunning || task == TaskId{} ||
        profile.task(task).is_thread) {
      continue;
    }
    const std::uint64_t begin =
        std::max(sample->round * period, runs.empty() ? 0 : runs.back().end_ns);
    const std::uint64_t end = std::max(begin, (sample->round + sample->ticks) * period);
    if (!runs.empty() && runs.back().task == task && runs.back().end_ns == begin) {
      runs.back().end_ns = end;
    } else if (begin != end) {
      runs.push_back({task, begin, end});
    }
  }
  return runs;
}

}  // namespace

std::optional<Sample> overflow_of(const Selection& selection) {
  const Loss loss = selection.overflow();
  if (loss.weight_ns == 0) return std::nullopt;
  const Status& status = selection.profile().status;
  return Sample{.cycles = status.cycles,
                .round = status.rounds,
                .ticks = loss.count,
                .weight_ns = loss.weight_ns,
                .drop = DropReason::kBufferFull};
}

Tracks::Tracks(const Selection& selection, Layout layout, std::size_t most)
    : overflow_(overflow_of(selection)) {
  const bool by_workers = layout != Layout::kNames;
  const Dimension by_tasks =
      layout == Layout::kWorkersAndTasks ? Dimension::kTask : Dimension::kTaskName;
  Grouper grouper(selection.profile(), selection.processes());
  std::vector<Track> active;
  std::vector<Track> waiting;
  PairMap numbers;
  for (const Sample& sample : selection.samples()) {
    const bool is_active =
        by_workers ? sample.worker.has_value() : sample.state == SampleState::kRunning;
    const Dimension dimension = by_workers && is_active ? Dimension::kWorker : by_tasks;
    const std::uint64_t value = grouper.value_of(dimension, sample);
    const std::uint64_t process = by_workers ? grouper.value_of(Dimension::kProcess, sample) : 0;
    std::vector<Track>& tracks = is_active ? active : waiting;
    const auto [number, is_new] =
        numbers.try_emplace({static_cast<std::uint32_t>(2 * process + (is_active ? 1 : 0)), value},
                            static_cast<std::uint32_t>(tracks.size()));
    if (is_new) {
      const char* activity = !is_active                              ? ", waiting"
                             : by_workers || selection.is_of_bytes() ? ""
                                                                     : ", running";
      tracks.push_back({grouper.label(dimension, value) + activity,
                        by_workers ? process_of(selection.processes(), sample) : nullptr,
                        by_workers ? sample.worker : std::nullopt});
    }
    tracks[number->second].weight += selection.weight_of(sample);
    tracks[number->second].samples.push_back(&sample);
  }

  if (by_workers) {
    tracks_ = std::move(active);
    add_markers(selection);
    std::ranges::stable_sort(
        tracks_, {}, [](const Track& track) { return std::pair(!track.worker, track.worker); });
  } else {
    keep_heaviest(std::move(active), most,
                  selection.is_of_bytes() ? "other tasks" : "other tasks, running");
  }
  keep_heaviest(std::move(waiting), most, "other tasks, waiting");
  if (overflow_) {
    tracks_.push_back({.name = std::string(kOverflowLabel),
                       .weight = {overflow_->weight_ns},
                       .samples = {&*overflow_}});
  }
  for (Track& track : tracks_) std::ranges::stable_sort(track.samples, {}, &Sample::round);
  if (by_workers) add_runs(selection);
}

void Tracks::keep_heaviest(std::vector<Track> tracks, std::size_t most, const char* rest_name) {
  std::ranges::stable_sort(tracks, std::greater{},
                           [](const Track& track) { return track.weight.value; });
  Track rest{.name = rest_name, .is_rest = true};
  for (std::size_t i = 0; i < tracks.size(); ++i) {
    if (i < most) {
      tracks_.push_back(std::move(tracks[i]));
    } else {
      rest.weight += tracks[i].weight;
      rest.samples.insert(rest.samples.end(), tracks[i].samples.begin(), tracks[i].samples.end());
    }
  }
  if (!rest.samples.empty()) tracks_.push_back(std::move(rest));
}

void Tracks::add_markers(const Selection& selection) {
  std::map<std::optional<WorkerId>, std::size_t> numbers;
  for (std::size_t i = 0; i < tracks_.size(); ++i) numbers[tracks_[i].worker] = i;
  for (const Marker* marker : selection.markers()) {
    const auto [number, is_new] = numbers.try_emplace(marker->worker, tracks_.size());
    if (is_new) {
      tracks_.push_back(
          {marker->worker ? worker_label(selection.profile(), marker->worker) : "other threads",
           process_of(selection.processes(), {.worker = marker->worker}), marker->worker});
    }
    tracks_[number->second].markers.push_back(marker);
  }
}

void Tracks::add_runs(const Selection& selection) {
  const Profile& profile = selection.profile();
  std::unordered_map<WorkerId, std::vector<TaskRun>> exact;
  if (selection.filter().suits_spans()) {
    for_each_span(selection, [&](const TaskSpan& span) {
      if (span.kind != SpanKind::kRunning || profile.task(span.task).is_thread) return;
      exact[*span.worker].push_back({span.task, span.begin_ns, span.end_ns});
    });
  }
  for (Track& track : tracks_) {
    if (!track.worker) continue;
    track.runs = std::move(exact[*track.worker]);
    if (track.runs.empty()) track.runs = sampled_runs(profile, track);
  }
}

}  // namespace fiberscope
