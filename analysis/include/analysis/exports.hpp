// A recording in other tools' formats. All are streamed.
#pragma once

#include "analysis/json.hpp"
#include "analysis/labels.hpp"
#include "analysis/selection.hpp"
#include "analysis/stacks.hpp"
#include "analysis/trace.hpp"

namespace fiberscope {

struct ExportOptions {
  Grouping by;  // Becomes frames at the root, in formats that have no other place for it.
  bool drops = false;
  bool readable = false;  // Names and frames as in a report.
  // Is told of what a format had no room for.
  std::function<void(const std::string&)> note = [](const std::string&) {};

  [[nodiscard]] StackStyle style() const { return {readable, readable, false, true}; }
};

void export_jsonl(Output& out, const Selection& selection, const ExportOptions& options);
void export_collapsed(Output& out, const Selection& selection, const ExportOptions& options);
void export_pprof(Output& out, const Selection& selection, const ExportOptions& options);
void export_firefox(Output& out, const Selection& selection, const ExportOptions& options);
void export_speedscope(Output& out, const Selection& selection, const ExportOptions& options);
void export_chrome(Output& out, const Selection& selection, const ExportOptions& options);

inline std::optional<TaskId> task_or_null(TaskId task) {
  return task == TaskId{} ? std::nullopt : std::optional(task);
}

// These add fields to an open object.
void write_wait(Json& json, const Profile& profile, std::uint32_t wait);
void write_span(Json& json, const Profile& profile, const TaskSpan& span);

// Writes stacks as arrays of names, leaf first.
class JsonStacks {
 public:
  explicit JsonStacks(const Profile& profile, bool readable = false)
      : stacks_(profile, {readable, readable}) {}
  void write(Json& json, const Sample& sample);

 private:
  Stacks stacks_;
  std::vector<Quoted> names_;
};

}  // namespace fiberscope
