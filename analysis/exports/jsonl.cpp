#include "analysis/exports.hpp"
#include "tracks.hpp"

namespace fiberscope {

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
  for_each_sample(selection, [&](const Sample& sample) {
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
      if (const auto wait = profile.waits.find(sample.wait); wait != profile.waits.end()) {
        json.field("wait_reason", wait->second.reason).field("wait_object", wait->second.object);
      }
      if (sample.dropped()) {
        json.field("reason", name_of(sample.drop)).field("count", sample.attempts());
      } else {
        stacks.write(json.key("stack"), sample);
        json.field("end", name_of(sample.end));
      }
    });
  });
}

}  // namespace fiberscope
