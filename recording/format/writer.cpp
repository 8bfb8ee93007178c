#include "recording/format/writer.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "fields.hpp"
#include "message.hpp"
#include "recording/profile.hpp"

namespace fiberscope {
namespace {

constexpr std::size_t kLargestChunk = std::size_t{128} << 10;
// For the record that crosses the target size, and the status after it.
constexpr std::size_t kChunkSlack = 512;
constexpr std::size_t kClosesPerRecord = 24;

std::uint64_t flags_of(const Sample& sample) {
  using namespace field::sample;
  return static_cast<std::uint64_t>(sample.state) | (sample.open ? kOpenFlag : 0) |
         (sample.stale_sticky ? kStaleStickyFlag : 0) | (sample.same_turn ? kSameTurnFlag : 0) |
         (sample.off_core ? kOffCoreFlag : 0) | (sample.idle ? kIdleFlag : 0) |
         (sample.unfollowed ? kUnfollowedFlag : 0);
}

void encode_status(std::string& payload, const Status& status) {
  using namespace field::status;
  SmallMessage record;
  record.number(kCycles, status.cycles)
      .number(kTimeNs, status.time_ns)
      .number(kRounds, status.rounds)
      .number(kRoundsTaken, status.rounds_taken)
      .number(kAttempted, status.attempted)
      .number(kFibers, status.fibers)
      .number(kListenerCpuNs, status.listener_cpu_ns)
      .number(kMemoryBytes, status.memory_bytes)
      .number(kPauseMedianNs, status.pause_median_ns)
      .number(kPauseP99Ns, status.pause_p99_ns)
      .number(kPauseMaxNs, status.pause_max_ns)
      .number(kFinished, status.finished)
      .number(kLostEvents, status.lost_events)
      .number(kLostMarkers, status.lost_markers)
      .number(kLostAllocations, status.lost_allocations)
      .number(kMissedCallbacks, status.missed_callbacks)
      .number(kRoundsPaused, status.rounds_paused)
      .number(kPaused, status.paused)
      .number(kParkedUnlisted, status.parked_unlisted);
  protozero::pbf_writer(payload).add_message(field::chunk::kStatus, record.view().data(),
                                             record.view().size());
}

}  // namespace

std::string encode_ending(int signal) {
  SmallMessage record;
  record.number(field::ending::kSignal, signal);
  return chunk_of(field::chunk::kEnding, record.view());
}

Writer::Writer(Sink& sink, FileHeader header, std::uint64_t limit_bytes,
               std::function<Status()> status)
    : sink_(sink),
      header_(header),
      room_(limit_bytes - std::min<std::uint64_t>(limit_bytes, kHeaderBytes)),
      status_(std::move(status)) {
  // The first pair of clock readings, so that even one chunk can turn cycles into time.
  encode_status(payload_, status_());
  plan_next_chunk();
}

void Writer::add(const RunInfo& run) {
  using namespace field::run;
  LargeMessage record;
  record.number(kStartUnixNs, run.start_unix_ns)
      .number(kRequestedHz, std::bit_cast<std::uint64_t>(run.requested_hz))
      .number(kAllTasks, run.all_tasks)
      .number(kTrace, run.trace)
      .number(kMaxDepth, run.max_depth)
      .number(kAllocInterval, run.alloc_interval)
      .text(kCapture, run.capture)
      .text(kOrder, run.order)
      .text(kClock, run.clock)
      .text(kThreads, run.threads);
  for (const std::string& word : run.command) record.text(kCommand, word);
  append_record(field::chunk::kRun, record.view());
}

void Writer::add(const ModuleInfo& module) {
  using namespace field::module;
  LargeMessage record;
  record.number(kId, module.id)
      .text(kBuildId, module.build_id)
      .text(kPath, module.path)
      .number(kBias, module.bias)
      .number(kCodeLow, module.code_low)
      .number(kCodeHigh, module.code_high)
      .number(kModifiedNs, module.modified_ns)
      .number(kLoaded, module.loaded);
  if (module.unloaded) record.always(kUnloaded, *module.unloaded);
  append_record(field::chunk::kModule, record.view());
}

void Writer::add(const WorkerInfo& worker) {
  using namespace field::worker;
  SmallMessage record;
  record.number(kId, worker.id)
      .number(kTid, worker.tid)
      .text(kName, worker.name)
      .number(kCpuNs, worker.cpu_ns)
      .number(kExited, worker.exited)
      .number(kForeign, worker.foreign);
  append_record(field::chunk::kWorker, record.view());
}

void Writer::add_task(TaskId id, std::uint64_t pointer, std::string_view name,
                      std::optional<WorkerId> sticky_worker, bool is_thread, TaskId parent) {
  using namespace field::task;
  SmallMessage record;
  record.step(kIdStep, last_.described, id)
      .step(kPointerStep, last_.pointer, pointer)
      .number(kStickyWorker, plus_one(sticky_worker))
      .number(kIsThread, is_thread);
  record.step(kParentStep, last_.parent, parent);
  if (name != last_.name) record.text(kName, last_.name = name);
  append_record(field::chunk::kTask, record.view());
}

void Writer::add_spawn_stack(TaskId task, StackId stack) {
  using namespace field::spawn_stack;
  SmallMessage record;
  record.number(kTask, task).number(kStack, stack);
  append_record(field::chunk::kSpawnStack, record.view());
}

void Writer::add(const StackUse& use) {
  using namespace field::stack_use;
  SmallMessage record;
  record.number(kTask, use.task)
      .number(kUsedBytes, use.used_bytes)
      .number(kSizeBytes, use.size_bytes);
  append_record(field::chunk::kStackUse, record.view());
}

void Writer::add(const TraceEvent& event) {
  using namespace field::event;
  SmallMessage record;
  record.number(kKind, event.kind)
      .step(kCyclesStep, last_.event.cycles, event.cycles)
      .number(kWorker, plus_one(event.worker))
      .step(kTaskStep, last_.event.task, event.task)
      .step(kOtherStep, last_.event.other, event.other)
      .number(kWait, event.wait);
  append_record(field::chunk::kEvent, record.view());
}

std::uint32_t Writer::add(const WaitInfo& wait) {
  using namespace field::wait;
  SmallMessage record;
  record.number(kId, next_id(last_wait_))
      .text(kReason, wait.reason)
      .number(kObject, wait.object)
      .number(kHolder, wait.holder);
  append_record(field::chunk::kWait, record.view());
  return last_wait_;
}

StackId Writer::add_frame(StackId caller, Location location) {
  using namespace field::node;
  SmallMessage record;
  ++last_node_;
  record.number(kId, last_node_)
      .number(kParentStep, last_node_ - static_cast<std::uint64_t>(caller))
      .number(kModule, location.module)
      .number(kAddress, location.address);
  append_record(field::chunk::kNode, record.view());
  return StackId{last_node_};
}

void Writer::add(const Sample& sample) {
  using namespace field::sample;
  // A close must come before the sample that opens the same task again.
  if (sample.open) encode_closed_tasks();
  total_.attempts += sample.attempts();
  total_.weight_ns += sample.weight_ns != 0 ? sample.weight_ns : sample.ticks * header_.period_ns;
  if (sample.open) ++open_samples_;

  SmallMessage record;
  record.step(kCyclesStep, last_.cycles, sample.cycles)
      .step(kRoundStep, last_.round, sample.round)
      .number(kWorker, plus_one(sample.worker))
      .step(kTaskStep, last_.task, sample.task)
      .number(kStack, sample.stack)
      .number(kFlags, flags_of(sample))
      .number(kEnd, sample.end)
      .number(kDrop, sample.drop)
      .number(kTicks, sample.ticks == 1 ? 0 : sample.ticks)
      .number(kWeightNs, sample.weight_ns)
      .number(kWait, sample.wait)
      .number(kRestedMs, sample.rested_ms)
      .number(kContext, sample.context);
  append_record(field::chunk::kSample, record.view());
}

void Writer::retract(const Sample& sample) {
  using namespace field::retraction;
  SmallMessage record;
  record.number(kCycles, sample.cycles)
      .number(kTask, sample.task)
      .number(kWorker, plus_one(sample.worker));
  append_record(field::chunk::kRetraction, record.view());
}

void Writer::add_window(std::uint64_t from_ns, std::uint64_t attempts_left_out) {
  SmallMessage record;
  record.number(field::window::kFromNs, from_ns)
      .number(field::window::kAttemptsLeftOut, attempts_left_out);
  append_record(field::chunk::kWindow, record.view());
}

void Writer::advance_to(Round rounds) {
  total_.weight_ns += open_samples_ * (rounds - rounds_) * header_.period_ns;
  rounds_ = rounds;
}

void Writer::note_close(Round from) {
  --open_samples_;
  total_.weight_ns -= (rounds_ - from) * header_.period_ns;
}

void Writer::close(TaskId task, Round from) {
  if (from != closed_from_ || closed_tasks_.size() == kClosesPerRecord) encode_closed_tasks();
  note_close(from);
  closed_from_ = from;
  closed_tasks_.push_back(static_cast<std::uint64_t>(task));
}

void Writer::close(WorkerId worker, Round from) {
  note_close(from);
  SmallMessage record;
  record.number(field::close::kRound, from).always(field::close::kWorker, worker);
  append_record(field::chunk::kClose, record.view());
}

void Writer::encode_closed_tasks() {
  if (closed_tasks_.empty()) return;
  std::string record;
  protozero::pbf_writer writer(record);
  writer.add_uint64(field::close::kRound, closed_from_);
  writer.add_packed_uint64(field::close::kTasks, closed_tasks_.begin(), closed_tasks_.end());
  closed_tasks_.clear();
  append_record(field::chunk::kClose, record);
}

void Writer::append_record(std::uint32_t type, std::string_view record) {
  if (full_) return;
  protozero::pbf_writer(payload_).add_message(type, record.data(), record.size());
  if (payload_.size() >= chunk_target_) flush();
}

void Writer::flush(bool finished) {
  encode_closed_tasks();
  Status status = status_();
  status.rounds = rounds_;
  status.attempted = total_.attempts;
  status.finished = finished;
  if (!full_) store_chunk(status);
  if (!full_) return;
  header_.lost_attempts = total_.attempts - stored_.attempts;
  header_.lost_weight_ns = total_.weight_ns - std::min(total_.weight_ns, stored_.weight_ns);
  header_.lost_until_ns = status.time_ns;
  sink_.overwrite_start(encode_header(header_));
}

void Writer::store_chunk(const Status& status) {
  encode_status(payload_, status);
  framed_.clear();
  append_chunk(framed_, payload_);
  payload_.clear();
  last_ = {};
  texts_.clear();
  int error = std::exchange(started_, true) ? 0 : sink_.append(encode_header(header_));
  const bool fits = framed_.size() <= room_;
  if (error == 0 && fits) error = sink_.append(framed_);
  header_.write_error = static_cast<std::uint32_t>(error);
  full_ = error != 0 || !fits;
  if (full_) return;
  stored_ = total_;
  room_ -= framed_.size();
  plan_next_chunk();
}

void Writer::plan_next_chunk() {
  chunk_target_ = std::clamp<std::uint64_t>(room_, 2 * kChunkSlack, kLargestChunk) - kChunkSlack;
}

std::size_t Writer::memory_bytes() const {
  return payload_.capacity() + framed_.capacity() + sink_.memory_bytes();
}

}  // namespace fiberscope
