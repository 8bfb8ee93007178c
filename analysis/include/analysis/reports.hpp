// What the commands print.
#pragma once

#include "analysis/findings.hpp"
#include "analysis/labels.hpp"
#include "analysis/selection.hpp"
#include "analysis/stacks.hpp"
#include "analysis/stalls.hpp"
#include "analysis/text.hpp"

namespace fiberscope {

class Json;

// How stacks are shown to people.
struct Legibility {
  bool full_names = false;
  bool all_frames = false;
  bool fold_recursion = false;
  std::vector<std::string> more_plumbing;

  [[nodiscard]] StackStyle style() const {
    return {!full_names, !all_frames, fold_recursion, true, more_plumbing};
  }
};

// How a command that shows more is to name the same source.
struct ReadFrom {
  std::vector<std::string> words;
  bool is_recording = true;  // As opposed to a process or a core file, which only `tasks` takes.
  std::vector<std::pair<std::string, std::string>> filters;  // Flags and their values.
};

enum class View : std::uint8_t {
  kTree,
  kFlat,
  kBottomUp,
  kCallers,
  kLines,
  kLevel,
  kSource,
  kPhases
};

struct ReportOptions {
  View view = View::kTree;
  std::string function;   // The FunctionPattern of the callers and source views.
  std::size_t level = 1;  // Of the cross-section. Roots are at level 1.
  std::vector<std::string> source_directories;
  Grouping by = {Dimension::kState};
  Legibility legibility;
  double least_percent = 0.5;  // Of the row's section.
  std::size_t max_depth = std::string::npos;
  std::size_t max_groups = 20;  // At each level of the grouping.
  bool json = false;            // Only for the phases.
  ReadFrom read_from;
};
// Throws UserError.
void print_report(Output& out, const Selection& selection, const ReportOptions& options);

struct TimelineOptions {
  Legibility legibility;
  std::size_t frames = 3;
  std::size_t max_samples = std::string::npos;
};
void print_timeline(Output& out, const Selection& selection, const TimelineOptions& options);

struct TasksOptions {
  std::optional<std::uint64_t> at_ns;
  Legibility legibility;
  bool json = false;
  ReadFrom read_from;
};
void print_tasks(Output& out, const Selection& selection, const TasksOptions& options);

struct StallsOptions {
  std::optional<std::uint64_t> threshold_ns;
  Legibility legibility;
  bool json = false;
};
void print_stalls(Output& out, const Selection& selection, const StallsOptions& options);

struct MarkersOptions {
  Legibility legibility;
  bool list = false;
  bool json = false;
};
void print_markers(Output& out, const Selection& selection, const MarkersOptions& options);

struct TraceOptions {
  std::optional<TaskId> task;
  bool json = false;
};
// Throws UserError if the recording has no trace, or nothing of the task.
void print_trace(Output& out, const Selection& selection, const TraceOptions& options);

void print_info(Output& out, const Profile& profile);
void print_info_json(Output& out, const Profile& profile);

// Lines that several commands share. Where there is a `prefix`, each line begins with it.
void print_heading(Output& out, const Profile& profile);
void print_heading(Output& out, const Selection& selection);
void print_overview(Output& out, const Overview& overview, const ReadFrom& origin, bool is_moment);
void print_stack(Output& out, Stacks& stacks, StackKey key);
// "leaf < its caller < the next".
std::string innermost_frames(Stacks& stacks, StackKey key, std::size_t count);
void print_workers(Output& out, const Selection& selection);
void print_warnings(Output& out, const Profile& profile, std::string_view prefix = "");
void print_counts(Output& out, const Profile& profile, std::string_view prefix = "");

// The switch routines: in one line, as a table, and as the field "switch_routines".
void print_routine_summary(Output& out, const Profile& profile, std::string_view prefix);
void print_routines(Output& out, const Profile& profile);
void write_routines(Json& json, const Profile& profile);

// The trace's events, not counting those that mark a gap.
std::uint64_t count_events(const Profile& profile);
// The values that were set, over all counters.
std::uint64_t count_values(const Profile& profile);
std::uint64_t paused_ns(const Profile& profile);
// What is wrong with a file. Pass each through printable() before it reaches a terminal.
std::vector<std::string> faults_of(const Profile& profile);
// The faults, what the recording lost besides samples and the events of a trace, and its blind
// spots.
std::vector<std::string> warnings_about(const Profile& profile);
// As the field "warnings".
void write_warnings(Json& json, const Profile& profile);

}  // namespace fiberscope
