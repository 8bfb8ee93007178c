// A recording as one pprof file.
#include <unordered_set>

#include "analysis/exports.hpp"
#include "analysis/pprof_profile.hpp"
#include "analysis/reports.hpp"
#include "tracks.hpp"

namespace fiberscope {
namespace {

// A label for each of a server's tasks would be a series for each in a store of profiles.
PprofProfile::Labels choose_labels(const Selection& selection, const ExportOptions& options) {
  if (!options.by.empty() || !selection.filter().tasks.is_everything()) {
    return PprofProfile::Labels::kAll;
  }
  std::unordered_set<TaskId> tasks;
  for (const Sample& sample : selection.samples()) {
    if (sample.task != TaskId{}) tasks.insert(sample.task);
    if (tasks.size() <= PprofProfile::kMostLabelValues) continue;
    options.note(fmt::format("with over {} tasks, the label `task` is left out; --by task keeps it",
                             PprofProfile::kMostLabelValues));
    return PprofProfile::Labels::kAllButTask;
  }
  return PprofProfile::Labels::kAll;
}

PprofHeader header_for(const Selection& selection) {
  const Profile& profile = selection.profile();
  PprofHeader header{
      .sample_types = {{"samples", "count"}, {"wall", "nanoseconds"}, {"cpu", "nanoseconds"}},
      .period_type = {"wall", "nanoseconds"},
      .period = profile.header.period_ns,
      .default_type = "wall"};
  if (selection.is_of_bytes()) {
    header = PprofHeader::of_heap(selection.filter().measure == Measure::kLive,
                                  profile.run.alloc_interval);
  }
  header.start_unix_ns = profile.run.start_unix_ns;
  header.duration_ns = profile.duration_ns();
  header.comments = warnings_about(profile);
  header.comments.insert(header.comments.begin(), ProcessInfo::of(profile).command);
  return header;
}

}  // namespace

void export_pprof(Output& out, const Selection& selection, const ExportOptions& options) {
  if (out.is_terminal()) throw UserError("a pprof file is not text; give -o FILE");
  PprofProfile profile(choose_labels(selection, options));
  PprofProfile::Source source(profile, selection, options.style());
  if (selection.is_of_bytes()) {
    for (const Allocation* made : selection.allocations()) {
      source.add(*made, selection.counts_as(Measure::kAllocated, *made) ? 1 : 0,
                 selection.counts_as(Measure::kLive, *made) ? 1 : 0);
    }
  } else {
    for_each_sample(selection, [&](const Sample& sample) {
      using Value = long double;
      source.add(sample,
                 {Value(sample.attempts()), Value(sample.weight_ns), Value(sample.cpu_ns())});
    });
  }
  profile.write(out, header_for(selection));
}

}  // namespace fiberscope
