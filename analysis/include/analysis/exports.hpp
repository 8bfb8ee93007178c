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
void write_wait(Json& json, const WaitInfo& wait);
void write_span(Json& json, const Profile& profile, const TaskSpan& span);
void write_fields(Json& json, const Marker& marker);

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

// Adds to an open object the fields that jsonl gives a record, apart from its kind.
class JsonEvents {
 public:
  explicit JsonEvents(const Selection& selection, bool readable = false)
      : selection_(selection), profile_(selection.profile()), stacks_(profile_, readable) {}
  void write(Json& json, const Sample& sample);
  void write(Json& json, const Marker& marker);
  void write(Json& json, const Allocation& allocation);
  void write_free(Json& json, const Allocation& allocation);

 private:
  void write_owner(Json& json, const Sample& sample);
  void write_label_set(Json& json, const Sample& sample);
  void write_stack(Json& json, const Sample& sample);

  const Selection& selection_;
  const Profile& profile_;
  JsonStacks stacks_;
};

}  // namespace fiberscope
