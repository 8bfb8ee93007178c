#include <algorithm>

#include "analysis/exports.hpp"
#include "tracks.hpp"

namespace fiberscope {
namespace {

// The inverse of Profile::time_ns, to the nearest cycle or so.
Cycles cycles_at(const Profile& profile, std::uint64_t time_ns) {
  if (profile.clock.empty()) return {};
  const auto after = std::ranges::partition_point(
      profile.clock, [&](const auto& point) { return point.second <= time_ns; });
  if (after == profile.clock.begin()) return after->first;
  const auto [cycles, ns] = *std::prev(after);
  if (after == profile.clock.end()) return cycles;
  __extension__ using Wide = unsigned __int128;
  const auto first = static_cast<std::uint64_t>(cycles);
  const Wide step = static_cast<std::uint64_t>(after->first) - first;
  return Cycles{first + static_cast<std::uint64_t>(step * (time_ns - ns) / (after->second - ns))};
}

// Puts the spans of a trace among the samples.
class SpanLines {
 public:
  SpanLines(Json& json, const Selection& selection) : json_(json), selection_(selection) {
    if (!selection.filter().function.empty()) return;
    for_each_span(selection, [&](const TaskSpan& span) { spans_.push_back(span); });
    std::ranges::stable_sort(spans_, {}, &TaskSpan::begin_ns);
  }

  void write_until(Cycles limit) {
    const Profile& profile = selection_.profile();
    for (; next_ < spans_.size(); ++next_) {
      const TaskSpan& span = spans_[next_];
      const Cycles cycles = cycles_at(profile, span.begin_ns);
      if (cycles > limit) return;
      json_.object([&] {
        json_.field("kind", "span").field("cycles", cycles);
        json_.field("pid", process_of(selection_.processes(), {.task = span.task})->pid);
        json_.field("task", span.task).field("task_name", profile.task_name(span.task));
        write_span(json_, profile, span);
      });
    }
  }

 private:
  Json& json_;
  const Selection& selection_;
  std::vector<TaskSpan> spans_;
  std::size_t next_ = 0;
};

}  // namespace

void write_wait(Json& json, const Profile& profile, std::uint32_t wait) {
  const auto found = profile.waits.find(wait);
  if (found == profile.waits.end()) return;
  json.field("wait_reason", found->second.reason).field("wait_object", found->second.object);
  if (found->second.holder != TaskId{}) json.field("holder", found->second.holder);
}

void write_span(Json& json, const Profile& profile, const TaskSpan& span) {
  json.field("time_ns", span.begin_ns).field("duration_ns", span.duration_ns());
  json.field("state", name_of(span.kind));
  json.field("worker", span.kind == SpanKind::kRunning ? span.worker : std::nullopt);
  if (span.kind == SpanKind::kReady) {
    json.field("woken_by", task_or_null(span.woken_by));
    json.field("woken_by_name", profile.task_name(span.woken_by));
  }
  write_wait(json, profile, span.wait);
}

void JsonStacks::write(Json& json, const Sample& sample) {
  const auto frames = stacks_.frames(StackKey::of(sample));
  while (names_.size() < stacks_.function_count()) {
    names_.emplace_back(stacks_.name(static_cast<FunctionId>(names_.size())));
  }
  json.array([&] {
    for (const StackFrame& frame : frames) json.value(names_[frame.function]);
  });
}

void export_jsonl(Output& out, const Selection& selection, const ExportOptions& options) {
  const Profile& profile = selection.profile();
  JsonStacks stacks(profile, options.readable);
  Json json(out);
  SpanLines spans(json, selection);
  for_each_sample(selection, [&](const Sample& sample) {
    spans.write_until(sample.cycles);
    if (sample.dropped() && !options.drops) return;
    const ProcessInfo* process = process_of(selection.processes(), sample);
    json.object([&] {
      json.field("kind", sample.dropped() ? "drop" : "sample")
          .field("cycles", sample.cycles)
          .field("time_ns", profile.time_ns(sample.cycles))
          .field("round", sample.round)
          .field("pid", process != nullptr ? std::optional(process->pid) : std::nullopt)
          .field("worker", sample.worker)
          .field("tid",
                 sample.worker ? std::optional(profile.worker(*sample.worker).tid) : std::nullopt)
          .field("task", sample.task)
          .field("task_ptr", profile.task(sample.task).pointer)
          .field("task_name", profile.task_name(sample.task))
          .field("state", name_of(sample.state))
          .field("weight_ns", sample.weight_ns)
          .field("ticks", sample.ticks);
      if (const TaskId parent = profile.task(sample.task).parent; parent != TaskId{}) {
        json.field("parent", parent);
      }
      write_wait(json, profile, sample.wait);
      if (sample.dropped()) {
        json.field("reason", name_of(sample.drop)).field("count", sample.attempts());
      } else {
        stacks.write(json.key("stack"), sample);
        json.field("end", name_of(sample.end));
      }
    });
  });
  spans.write_until(Cycles{UINT64_MAX});
}

}  // namespace fiberscope
