#include "read_records.hpp"

#include <algorithm>

#include "fields.hpp"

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
  using namespace field::run;
  RunInfo run;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kCommand: run.command.emplace_back(field.bytes); break;
      case kStartUnixNs: field.into(run.start_unix_ns); break;
      case kRequestedHz: run.requested_hz = std::bit_cast<double>(field.number); break;
      case kAllTasks: field.into(run.all_tasks); break;
      case kTrace: field.into(run.trace); break;
      case kThreads: field.into(run.threads); break;
      case kCapture: field.into(run.capture); break;
      case kOrder: field.into(run.order); break;
      case kClock: field.into(run.clock); break;
      case kMaxDepth: field.into(run.max_depth); break;
      case kAllocInterval: field.into(run.alloc_interval); break;
    }
  });
  if (!(run.requested_hz > 0 && run.requested_hz <= 1e9)) run.requested_hz = 0;
  return run;
}

ModuleInfo read_module(std::string_view record) {
  using namespace field::module;
  ModuleInfo module;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kId: field.into(module.id); break;
      case kPath: field.into(module.path); break;
      case kBuildId: field.into(module.build_id); break;
      case kBias: field.into(module.bias); break;
      case kCodeLow: field.into(module.code_low); break;
      case kCodeHigh: field.into(module.code_high); break;
      case kModifiedNs: field.into(module.modified_ns); break;
      case kLoaded: field.into(module.loaded); break;
      case kUnloaded: module.unloaded = field.number; break;
    }
  });
  return module;
}

WorkerInfo read_worker(std::string_view record) {
  using namespace field::worker;
  WorkerInfo worker;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kId: field.into(worker.id); break;
      case kTid: field.into(worker.tid); break;
      case kName: field.into(worker.name); break;
      case kCpuNs: field.into(worker.cpu_ns); break;
      case kExited: field.into(worker.exited); break;
      case kForeign: field.into(worker.foreign); break;
    }
  });
  return worker;
}

TaskInfo read_task(std::string_view record, const TaskInfo& before) {
  using namespace field::task;
  TaskInfo task{before.id, before.pointer, before.name};
  task.parent = before.parent;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kIdStep: task.id = after_step(before.id, field); break;
      case kPointerStep: task.pointer = after_step(before.pointer, field); break;
      case kName: task.name = field.bytes.substr(0, kLongestName); break;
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
    }
  });
  return wait;
}

Status read_status(std::string_view record) {
  using namespace field::status;
  Status status;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kCycles: field.into(status.cycles); break;
      case kTimeNs: field.into(status.time_ns); break;
      case kRounds: field.into(status.rounds); break;
      case kRoundsTaken: field.into(status.rounds_taken); break;
      case kAttempted: field.into(status.attempted); break;
      case kFibers: field.into(status.fibers); break;
      case kListenerCpuNs: field.into(status.listener_cpu_ns); break;
      case kMemoryBytes: field.into(status.memory_bytes); break;
      case kPauseMedianNs: field.into(status.pause_median_ns); break;
      case kPauseP99Ns: field.into(status.pause_p99_ns); break;
      case kPauseMaxNs: field.into(status.pause_max_ns); break;
      case kLostEvents: field.into(status.lost_events); break;
      case kLostMarkers: field.into(status.lost_markers); break;
      case kLostAllocations: field.into(status.lost_allocations); break;
      case kMissedCallbacks: field.into(status.missed_callbacks); break;
      case kRoundsPaused: field.into(status.rounds_paused); break;
      case kPaused: field.into(status.paused); break;
      case kParkedUnlisted: field.into(status.parked_unlisted); break;
      case kFinished: field.into(status.finished); break;
    }
  });
  return status;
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

StackUse read_stack_use(std::string_view record) {
  using namespace field::stack_use;
  StackUse use;
  for_each_field(record, [&](const Field& field) {
    switch (field.tag) {
      case kTask: field.into(use.task); break;
      case kUsedBytes: field.into(use.used_bytes); break;
      case kSizeBytes: field.into(use.size_bytes); break;
    }
  });
  return use;
}

int read_ending(std::string_view record) {
  int signal = 0;
  for_each_field(record, [&](const Field& field) {
    if (field.tag == field::ending::kSignal) field.into(signal);
  });
  return signal;
}

Sample read_sample(std::string_view record, const Sample& before) {
  using namespace field::sample;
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
        sample.state = known_or(field.number & kStateMask, SampleState::kParked);
        sample.open = (field.number & kOpenFlag) != 0;
        sample.stale_sticky = (field.number & kStaleStickyFlag) != 0;
        sample.same_turn = (field.number & kSameTurnFlag) != 0;
        sample.off_core = (field.number & kOffCoreFlag) != 0;
        sample.idle = (field.number & kIdleFlag) != 0;
        sample.unfollowed = (field.number & kUnfollowedFlag) != 0;
        break;
      case kEnd: sample.end = known_or(field.number, StackEnd::kNoUnwindInfo); break;
      case kDrop: sample.drop = known_or(field.number, DropReason::kOther); break;
      case kTicks: sample.ticks = std::max<std::uint64_t>(field.number, 1); break;
      case kWeightNs: field.into(sample.weight_ns); break;
      case kWait: field.into(sample.wait); break;
      case kRestedMs: field.into(sample.rested_ms); break;
      case kContext: field.into(sample.context); break;
    }
  });
  return sample;
}

}  // namespace fiberscope
