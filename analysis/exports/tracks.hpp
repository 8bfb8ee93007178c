// Deals samples out to the threads or profiles that another tool shows side by side.
#pragma once

#include "analysis/selection.hpp"

namespace fiberscope {

// What a full buffer lost, as one drop at the moment when it filled.
std::optional<Sample> overflow_of(const Selection& selection);
inline bool is_overflow(const Sample& sample) {
  return sample.drop == DropReason::kBufferFull && !sample.worker && sample.task == TaskId{};
}

template <typename Visit>
void for_each_sample(const Selection& selection, Visit visit) {
  for (const Sample& sample : selection.samples()) visit(sample);
  if (const auto overflow = overflow_of(selection)) visit(*overflow);
}

// For formats in which everything is in some process.
inline const ProcessInfo& or_first(const Selection& selection, const ProcessInfo* process) {
  return process != nullptr ? *process : selection.processes().front();
}

// A fiber's time on a worker: exact if there is a trace, or else consecutive rounds that saw it.
struct TaskRun {
  TaskId task{};
  std::uint64_t begin_ns = 0;
  std::uint64_t end_ns = 0;
};

struct Track {
  std::string name;
  const ProcessInfo* process = nullptr;  // Null if it has samples of none, or of several.
  std::optional<WorkerId> worker;
  bool is_rest = false;  // It holds all that was beyond the limit.
  Weight weight;
  std::vector<const Sample*> samples;  // By round.
  std::vector<TaskRun> runs;
  std::vector<const Marker*> markers;  // That began on its worker. It may have no samples then.
};

enum class Layout : std::uint8_t {
  kWorkersAndNames,  // A track for each worker, and off workers one for each task name.
  kWorkersAndTasks,  // The same, with one for each task.
  kNames,            // Two for each task name: running and waiting. One, for bytes.
};

// Workers or running time come first. Of other tracks the heaviest `most` are kept.
class Tracks {
 public:
  Tracks(const Selection& selection, Layout layout, std::size_t most);
  Tracks(const Tracks&) = delete;
  Tracks& operator=(const Tracks&) = delete;

  [[nodiscard]] auto begin() const { return tracks_.begin(); }
  [[nodiscard]] auto end() const { return tracks_.end(); }

 private:
  void add_markers(const Selection& selection);
  void add_runs(const Selection& selection);
  void keep_heaviest(std::vector<Track> tracks, std::size_t most, const char* rest_name);

  std::optional<Sample> overflow_;
  std::vector<Track> tracks_;
};

}  // namespace fiberscope
