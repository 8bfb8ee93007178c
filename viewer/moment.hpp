// A recording of one moment, as `fiberscope tasks -o` saves it, and its groups of like stacks.
#pragma once

#include "analysis/json.hpp"
#include "analysis/task_snapshot.hpp"

namespace fiberscope {

class Moment {
 public:
  // It has no groups if the selection is of a stretch of time.
  explicit Moment(const Selection& selection);

  [[nodiscard]] bool exists() const { return exists_; }
  [[nodiscard]] const TaskSnapshot& snapshot() const { return snapshot_; }
  // Group by group, in the order of `fiberscope tasks`. Each group begins with its example.
  [[nodiscard]] std::vector<const Sample*> samples() const;
  // The table "moment", which says how many of those samples each group has.
  void write(Json& json) const;

 private:
  bool exists_;
  TaskSnapshot snapshot_;
  std::vector<TaskGroup> groups_;  // With the doubtful ones last.
};

}  // namespace fiberscope
