// Where tasks' time went, added up from their spans.
#pragma once

#include "analysis/trace.hpp"

namespace fiberscope {

struct SpanTimes {
  std::array<std::uint64_t, static_cast<std::size_t>(SpanKind::kCount)> by_kind{};

  [[nodiscard]] std::uint64_t of(SpanKind kind) const {
    return by_kind.at(static_cast<std::size_t>(kind));
  }
  [[nodiscard]] std::uint64_t lifetime_ns() const;
  void add(const TaskSpan& span) {
    by_kind.at(static_cast<std::size_t>(span.kind)) += span.duration_ns();
  }
};

struct TaskTimes {
  TaskId task{};
  SpanTimes times;
  std::optional<TaskSpan> worst_delay;

  [[nodiscard]] std::uint64_t worst_delay_ns() const {
    return worst_delay ? worst_delay->duration_ns() : 0;
  }
  void add(const TaskSpan& span);
};

struct NameTimes {
  std::string name;  // As task_kind() gives it.
  std::uint64_t tasks = 0;
  SpanTimes times;
  // Both rising. The second is of the tasks that began and ended within the trace.
  std::vector<std::uint64_t> delays_ns;
  std::vector<std::uint64_t> lifetimes_ns;
};

// By nearest rank, so it is a time that happened. There must be one.
std::uint64_t percentile_of(const std::vector<std::uint64_t>& rising_ns, unsigned percent);

struct TraceSummary {
  std::vector<NameTimes> names;  // Most running and ready time first.
  // The first few of each. A worker's own stack lives as long as its thread, so it is left out.
  std::vector<TaskTimes> longest_lived;
  std::vector<TaskTimes> most_delayed;
  // Tasks whose kinds were not looked for. They are in no name's lifetimes_ns.
  std::uint64_t passed_over = 0;
};
TraceSummary summarize_trace(const Selection& selection);

struct Rival {
  std::string name;
  std::uint64_t tasks = 0;
  std::uint64_t running_ns = 0;
};

struct TaskStory {
  TaskTimes totals;
  std::vector<TaskSpan> history;
  // During its worst delay, on the workers that it could have run on, heaviest first.
  std::vector<Rival> ran_meanwhile;
  std::uint64_t idle_meanwhile_ns = 0;  // From samples, since a trace does not show idling.
};
// Throws UserError if the selection has no span of the task.
TaskStory tell_story(const Selection& selection, TaskId task);

}  // namespace fiberscope
