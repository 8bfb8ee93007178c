#include <algorithm>

#include "analysis/exports.hpp"
#include "analysis/markers.hpp"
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

// Puts all other kinds of line among the samples.
class OtherLines {
 public:
  OtherLines(Json& json, JsonEvents& events, const Selection& selection)
      : json_(json),
        events_(events),
        selection_(selection),
        profile_(selection.profile()),
        counters_(counters_of(selection)) {
    if (selection.filter().suits_spans()) {
      for_each_span(selection, [&](const TaskSpan& span) { spans_.push_back(span); });
      std::ranges::stable_sort(spans_, {}, &TaskSpan::begin_ns);
    }
    for (const Marker* marker : selection.markers()) lines_.push_back({marker->cycles, marker});
    for (const Counter& counter : counters_) {
      for (const Counter::Point& point : counter.points)
        lines_.push_back({point.cycles, Value{&counter, point.value}});
    }
    for (const Allocation* made : selection.allocations()) {
      if (selection.filter().from_ns == 0 || selection.counts_as(Measure::kAllocated, *made)) {
        lines_.push_back({made->cycles, made});
      }
      if (made->free && profile_.time_ns(made->free->cycles) < selection.filter().to_ns) {
        lines_.push_back({made->free->cycles, Freed{made}});
      }
    }
    std::ranges::stable_sort(lines_, {}, &Line::cycles);
  }

  void write_until(Cycles limit) {
    for (; next_ < lines_.size() && lines_[next_].cycles <= limit; ++next_) {
      write_spans_until(lines_[next_].cycles);
      json_.object([&] { std::visit([&](auto record) { write(record); }, lines_[next_].record); });
    }
    write_spans_until(limit);
  }

 private:
  struct Value {
    const Counter* counter;
    double value;
  };
  struct Freed {
    const Allocation* made;
  };
  struct Line {
    Cycles cycles;
    std::variant<const Marker*, const Allocation*, Freed, Value> record;
  };

  void write(const Marker* marker) { events_.write(json_.field("kind", "marker"), *marker); }
  void write(const Allocation* made) { events_.write(json_.field("kind", "alloc"), *made); }
  void write(Freed freed) { events_.write_free(json_.field("kind", "free"), *freed.made); }
  void write(Value value) {
    const Cycles cycles = lines_[next_].cycles;
    json_.field("kind", "counter")
        .field("cycles", cycles)
        .field("time_ns", profile_.time_ns(cycles));
    json_.field("pid", value.counter->process->pid)
        .field("name", value.counter->name)
        .field("value", value.value);
  }

  // Spans are not stored with the other lines, because there can be millions.
  void write_spans_until(Cycles limit) {
    for (; next_span_ < spans_.size(); ++next_span_) {
      const TaskSpan& span = spans_[next_span_];
      const Cycles cycles = cycles_at(profile_, span.begin_ns);
      if (cycles > limit) return;
      json_.object([&] {
        json_.field("kind", "span").field("cycles", cycles);
        json_.field("pid", process_of(selection_.processes(), {.task = span.task})->pid);
        json_.field("task", span.task).field("task_name", profile_.task_name(span.task));
        write_span(json_, profile_, span);
      });
    }
  }

  Json& json_;
  JsonEvents& events_;
  const Selection& selection_;
  const Profile& profile_;
  std::vector<Counter> counters_;
  std::vector<Line> lines_;
  std::size_t next_ = 0;
  std::vector<TaskSpan> spans_;
  std::size_t next_span_ = 0;
};

}  // namespace

void write_wait(Json& json, const WaitInfo& wait) {
  json.field("wait_reason", wait.reason).field("wait_object", wait.object);
  if (wait.holder != TaskId{}) json.field("holder", wait.holder);
}

void write_wait(Json& json, const Profile& profile, std::uint32_t wait) {
  const auto found = profile.waits.find(wait);
  if (found != profile.waits.end()) write_wait(json, found->second);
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

void write_fields(Json& json, const Marker& marker) {
  for (const MarkerField& field : marker.fields) {
    std::visit([&](const auto& value) { json.text_key(field.key).value(value); }, field.value);
  }
}

void JsonEvents::write_owner(Json& json, const Sample& sample) {
  const ProcessInfo* process = process_of(selection_.processes(), sample);
  json.field("cycles", sample.cycles)
      .field("time_ns", profile_.time_ns(sample.cycles))
      .field("pid", process != nullptr ? std::optional(process->pid) : std::nullopt)
      .field("worker", sample.worker)
      .field("tid",
             sample.worker ? std::optional(profile_.worker(*sample.worker).tid) : std::nullopt)
      .field("task", sample.task)
      .field("task_ptr", profile_.task(sample.task).pointer)
      .field("task_name", profile_.task_name(sample.task));
}

void JsonEvents::write_label_set(Json& json, const Sample& sample) {
  const LabelSet& label_set = profile_.label_set(sample.label_set);
  const std::string_view phase = profile_.phase(sample.label_set, sample.worker);
  json.field("phase", phase.empty() ? std::nullopt : std::optional(phase));
  json.key("zones").array_of(label_set.zones);
  json.key("labels").object([&] {
    for (const auto& [key, value] : label_set.labels) json.text_key(key).value(value);
  });
}

void JsonEvents::write_stack(Json& json, const Sample& sample) {
  stacks_.write(json.key("stack"), sample);
  json.field("end", name_of(sample.end));
}

void JsonEvents::write(Json& json, const Sample& sample) {
  write_owner(json, sample);
  json.field("state", name_of(sample.state)).field("round", sample.round);
  json.field("weight_ns", sample.weight_ns).field("ticks", sample.ticks);
  if (const TaskId parent = profile_.task(sample.task).parent; parent != TaskId{}) {
    json.field("parent", parent);
  }
  if (sample.unfollowed) json.field("unfollowed", true);
  write_wait(json, profile_, sample.wait);
  write_label_set(json, sample);
  if (!sample.dropped()) return write_stack(json, sample);
  json.field("reason", name_of(sample.drop)).field("count", sample.attempts());
}

void JsonEvents::write(Json& json, const Marker& marker) {
  json.field("name", marker.name);
  write_owner(json, as_sample(marker));
  if (marker.until) {
    json.field("duration_ns", duration_ns(profile_, marker))
        .field("end_ns", profile_.time_ns(*marker.until));
    json.field("end_worker", marker.end_worker);
  }
  json.key("fields").object([&] { write_fields(json, marker); });
  write_label_set(json, as_sample(marker));
  if (marker.stack != StackId::kEmpty || marker.end != StackEnd::kRoot)
    write_stack(json, as_sample(marker));
}

void JsonEvents::write(Json& json, const Allocation& allocation) {
  write_owner(json, as_sample(allocation));
  json.field("id", allocation.id)
      .field("size", allocation.size)
      .field("weight_bytes", allocation.weight_bytes);
  json.field("earlier", allocation.earlier).field("untracked", allocation.untracked);
  write_label_set(json, as_sample(allocation));
  write_stack(json, as_sample(allocation));
}

void JsonEvents::write_free(Json& json, const Allocation& allocation) {
  write_owner(json, as_sample(*allocation.free));
  json.field("id", allocation.id)
      .field("size", allocation.size)
      .field("weight_bytes", allocation.weight_bytes);
}

void export_jsonl(Output& out, const Selection& selection, const ExportOptions& options) {
  JsonEvents events(selection, options.readable);
  Json json(out);
  OtherLines others(json, events, selection);
  for_each_sample(selection, [&](const Sample& sample) {
    others.write_until(sample.cycles);
    if (sample.dropped() && !options.drops) return;
    json.object(
        [&] { events.write(json.field("kind", sample.dropped() ? "drop" : "sample"), sample); });
  });
  others.write_until(Cycles{UINT64_MAX});
}

}  // namespace fiberscope
