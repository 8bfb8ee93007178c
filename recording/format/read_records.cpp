#include "read_records.hpp"

#include <algorithm>

#include "message.hpp"

namespace fiberscope {

std::vector<std::uint64_t> Field::packed() const {
  std::vector<std::uint64_t> numbers;
  const char* end = bytes.data() + bytes.size();
  for (const char* next = bytes.data(); next != end;) {
    numbers.push_back(protozero::decode_varint(&next, end));
  }
  return numbers;
}

RunInfo read_run(std::string_view record) {
  auto run = read_plain<RunInfo>(record);
  // The period is derived from it if the header is damaged, and must be at least 1 ns.
  if (!(run.requested_hz > 0 && run.requested_hz <= 1e9)) run.requested_hz = 0;
  return run;
}

TaskInfo read_task(std::string_view record, const TaskInfo& before) {
  using namespace field::task;
  TaskInfo task{before.id, before.pointer, before.name};
  task.parent = before.parent;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kIdStep: task.id = after_step(before.id, field); break;
      case kPointerStep: task.pointer = after_step(before.pointer, field); break;
      case kName: task.name = cut_utf8(field.bytes, kLongestName); break;
      case kStickyWorker: task.sticky_worker = field.worker(); break;
      case kIsThread: field.into(task.is_thread); break;
      case kParentStep: task.parent = after_step(before.parent, field); break;
    }
  });
  return task;
}

std::pair<std::uint32_t, WaitInfo> read_wait(std::string_view record) {
  using namespace field::wait;
  std::pair<std::uint32_t, WaitInfo> wait;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kId: field.into(wait.first); break;
      case kReason: field.into(wait.second.reason); break;
      case kHolder: field.into(wait.second.holder); break;
      case kObject: field.into(wait.second.object); break;
      case kFound:
        wait.second.found = static_cast<FoundWait>(std::min<std::uint64_t>(field.number, 255));
        break;
      case kOwner:
        if (field.number != 0) wait.second.owner = static_cast<WorkerId>(field.number - 1);
        break;
    }
  });
  return wait;
}

TraceEvent read_event(std::string_view record, const TraceEvent& before) {
  using namespace field::event;
  TraceEvent event{before.cycles, before.task, before.other};
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kKind: event.kind = known_or(field.number, TraceEvent::Kind::kCount); break;
      case kCyclesStep: event.cycles = after_step(before.cycles, field); break;
      case kWorker: event.worker = field.worker(); break;
      case kTaskStep: event.task = after_step(before.task, field); break;
      case kOtherStep: event.other = after_step(before.other, field); break;
      case kWait: field.into(event.wait); break;
    }
  });
  return event;
}

Sample read_sample(std::string_view record, const Sample& before) {
  using namespace field::sample;
  using namespace field::sample_flag;
  Sample sample;
  sample.cycles = before.cycles;
  sample.round = before.round;
  sample.task = before.task;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kCyclesStep: sample.cycles = after_step(before.cycles, field); break;
      case kRoundStep: sample.round = after_step(before.round, field); break;
      case kWorker: sample.worker = field.worker(); break;
      case kTaskStep: sample.task = after_step(before.task, field); break;
      case kStack: field.into(sample.stack); break;
      case kFlags:
        sample.state = known_or(field.number & kSampleStateMask, SampleState::kParked);
        sample.open = (field.number & kOpen) != 0;
        sample.stale_sticky = (field.number & kStaleSticky) != 0;
        sample.same_turn = (field.number & kSameTurn) != 0;
        sample.off_core = (field.number & kOffCore) != 0;
        sample.idle = (field.number & kIdle) != 0;
        sample.unfollowed = (field.number & kUnfollowed) != 0;
        sample.in_callback = (field.number & kInCallback) != 0;
        sample.in_doubt = (field.number & kInDoubt) != 0;
        sample.crashed = (field.number & kCrashed) != 0;
        break;
      case kEnd: sample.end = known_or(field.number, StackEnd::kNoUnwindInfo); break;
      case kDrop: sample.drop = known_or(field.number, DropReason::kOther); break;
      case kTicks: sample.ticks = std::max<std::uint64_t>(field.number, 1); break;
      case kWeightNs: field.into(sample.weight_ns); break;
      case kWait: field.into(sample.wait); break;
      case kQueuedPercent:
        sample.queued_percent =
            static_cast<std::uint8_t>(std::min<std::uint64_t>(field.number, 100));
        break;
      case kRestedMs: field.into(sample.rested_ms); break;
      case kLabelSet: field.into(sample.label_set); break;
    }
  });
  return sample;
}

}  // namespace fiberscope
