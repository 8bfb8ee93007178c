// What workers and tasks are called in reports, and the ways to group samples. Labels are
// printable.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

enum class Dimension : std::uint8_t { kWorker, kTask, kTaskName, kState };
using Grouping = std::vector<Dimension>;

// "thread,task" and the like, or "none". Throws UserError.
Grouping parse_grouping(std::string_view text);

std::string worker_label(const Profile& profile, std::optional<WorkerId> worker);
std::string task_label(const Profile& profile, TaskId task);
// The name that tasks of one kind share. "(unnamed)" if it has none.
std::string task_kind(const Profile& profile, TaskId task);
// "parked on channel".
std::string state_label(const Profile& profile, const Sample& sample);

// Numbers a dimension's values, so that grouping compares no texts.
class Grouper {
 public:
  explicit Grouper(const Profile& profile) : profile_(profile) {}

  std::uint64_t value_of(Dimension dimension, const Sample& sample);
  [[nodiscard]] std::string label(Dimension dimension, std::uint64_t value) const;

 private:
  const Profile& profile_;
  SymbolTable kinds_;
  std::unordered_map<TaskId, std::uint32_t> kind_of_;
};

}  // namespace fiberscope
