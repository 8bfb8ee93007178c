// What workers and tasks are called in reports, and the ways to group samples. Labels are
// printable.
#pragma once

#include "analysis/selection.hpp"

namespace fiberscope {

struct Dimension {
  enum Kind : std::uint8_t { kWorker, kTask, kTaskName, kState, kProcess, kZone, kPhase, kLabel };

  Dimension(Kind of_kind, std::string label_key = {}) : kind(of_kind), key(std::move(label_key)) {}
  bool operator==(const Dimension&) const = default;

  Kind kind;
  std::string key;
};
using Grouping = std::vector<Dimension>;

// "thread,label:tenant" and the like, or "none". Throws UserError.
Grouping parse_grouping(std::string_view text);

inline constexpr std::string_view kOverflowLabel = "after the recording was full";

// Stands for the task of a sample whose stack was recorded, but could not be told from others.
// The file has zero there, which for a drop or a marker means that there was no task.
inline constexpr TaskId kUnknownTask{UINT64_MAX};

// The id to label and to group a sample by. It is not for output as a number.
inline TaskId shown_task(const Sample& sample) {
  const bool is_unknown = sample.task == TaskId{} && sample.unfollowed && !sample.dropped();
  return is_unknown ? kUnknownTask : sample.task;
}

// Null is "no process".
std::string process_label(const ProcessInfo* process);
std::string worker_label(const Profile& profile, std::optional<WorkerId> worker);
std::string task_label(const Profile& profile, TaskId task);
// The name that tasks of one kind share. "(unnamed)" if it has none.
std::string task_kind(const Profile& profile, TaskId task);
// "parked on channel".
std::string state_label(const Profile& profile, const Sample& sample);

// "in request / parse, tenant=acme, phase gc", or nothing.
std::string describe_label_set(const Profile& profile, const Sample& sample);

// Numbers a dimension's values, so that grouping compares no texts.
class Grouper {
 public:
  // The processes are needed only to group by them.
  explicit Grouper(const Profile& profile, std::span<const ProcessInfo> processes = {})
      : profile_(profile), processes_(processes) {}

  // Zero stands for no zone, phase or label. Of nested zones, `depth` picks one from the outermost.
  std::uint64_t value_of(const Dimension& dimension, const Sample& sample, std::size_t depth = 0);
  [[nodiscard]] std::string label(const Dimension& dimension, std::uint64_t value) const;

 private:
  const Profile& profile_;
  std::span<const ProcessInfo> processes_;
  SymbolTable texts_;
  std::unordered_map<TaskId, std::uint32_t> kind_of_;
};

}  // namespace fiberscope
