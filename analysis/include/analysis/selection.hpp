// The samples that a report or an export is about.
#pragma once

#include <limits>

#include "analysis/merge.hpp"
#include "recording/thread_mask.hpp"

namespace fiberscope {

// Comma-separated items: a task id, a range of ids, a task pointer (0x...) or a shell pattern on
// the name. `name:` forces the last kind.
class TaskMask {
 public:
  TaskMask() = default;
  // Throws UserError.
  explicit TaskMask(std::string_view text);

  [[nodiscard]] bool is_everything() const {
    return ids_.empty() && pointers_.empty() && patterns_.empty();
  }
  [[nodiscard]] bool contains(const Profile& profile, TaskId task) const;

 private:
  std::vector<std::pair<std::uint64_t, std::uint64_t>> ids_;
  std::vector<std::uint64_t> pointers_;
  std::vector<std::string> patterns_;
};

// A bit for each TaskState. Throws UserError.
unsigned parse_states(std::string_view text);

struct Filter {
  ThreadMask threads;  // A task on no worker passes only if it is pinned to one of these.
  TaskMask tasks;
  unsigned states = ~0U;
  std::uint64_t from_ns = 0;
  std::uint64_t to_ns = std::numeric_limits<std::uint64_t>::max();
  std::string function;  // A FunctionPattern that some frame must match.

  [[nodiscard]] bool has_time_range() const { return from_ns != 0 || to_ns != Filter().to_ns; }
};

class Selection {
 public:
  Selection(const Profile& profile, const Filter& filter);
  Selection(const Merged& merged, const Filter& filter);

  [[nodiscard]] const Profile& profile() const { return profile_; }
  [[nodiscard]] const Filter& filter() const { return filter_; }
  // In cycle-clock order. One that reaches outside the time range is cut to it.
  [[nodiscard]] const std::vector<Sample>& samples() const {
    return filtered_ ? *filtered_ : profile_.samples;
  }
  [[nodiscard]] bool is_everything() const { return !filtered_; }
  // What a full buffer lost has no samples, and so belongs only to an unfiltered selection.
  [[nodiscard]] Loss overflow() const;

  [[nodiscard]] const std::vector<ProcessInfo>& processes() const { return processes_; }

 private:
  const Profile& profile_;
  Filter filter_;
  std::vector<ProcessInfo> processes_;
  std::optional<std::vector<Sample>> filtered_;
};

}  // namespace fiberscope
