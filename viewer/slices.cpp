#include "slices.hpp"

#include <algorithm>
#include <utility>

namespace fiberscope {
namespace {

// Returns false if the span is long enough to stay.
bool omit(Slices& slices, const TaskSpan& span) {
  if (span.duration_ns() >= slices.shortest_ns) return false;
  Omitted& omitted = slices.omitted[{span.task, span.kind}];
  omitted.time_ns += span.duration_ns();
  omitted.delays += span.then_ran ? 1 : 0;
  return true;
}

void keep_longest(Slices& slices) {
  if (slices.rows.size() <= kMostSlices) return;
  const auto first_out = slices.rows.begin() + kMostSlices;
  std::ranges::nth_element(slices.rows, first_out, std::greater(), &TaskSpan::duration_ns);
  slices.shortest_ns = first_out->duration_ns() + 1;
  std::erase_if(slices.rows, [&](const TaskSpan& span) { return omit(slices, span); });
}

void add_gaps(Slices& slices, const Selection& selection) {
  const Profile& profile = selection.profile();
  // Then any gap is a pause, which has a colour of its own.
  if (profile.status.lost_events == 0) return;
  const Filter& filter = selection.filter();
  std::unordered_map<WorkerId, Cycles> last;
  for (const TraceEvent& event : profile.trace) {
    if (!event.worker) continue;
    const Cycles before = std::exchange(last[*event.worker], event.cycles);
    if (event.kind != TraceEvent::Kind::kGap) continue;
    const TimeRange lost =
        TimeRange{profile.time_ns(before), profile.time_ns(event.cycles)}.clipped_to(
            filter.time_range());
    const TaskSpan gap{.begin_ns = lost.begin, .end_ns = lost.end, .worker = event.worker};
    if (!lost.empty() &&
        filter.threads.contains(*event.worker, profile.worker(*event.worker).name)) {
      slices.rows.push_back(gap);
    }
  }
}

}  // namespace

Slices make_slices(const Selection& selection) {
  Slices slices;
  for_each_span(selection, [&](TaskSpan span) {
    if (span.kind != SpanKind::kRunning) span.worker.reset();
    if (!omit(slices, span)) slices.rows.push_back(span);
    // Early, so that memory does not grow with the trace.
    if (slices.rows.size() == 2 * kMostSlices) keep_longest(slices);
  });
  keep_longest(slices);
  add_gaps(slices, selection);
  std::ranges::sort(slices.rows, {}, [](const TaskSpan& span) {
    return std::tuple(span.begin_ns, span.end_ns, span.task, span.kind);
  });
  return slices;
}

}  // namespace fiberscope
