#include "recording/format/writer.hpp"

#include <algorithm>
#include <protozero/pbf_writer.hpp>

#include "bookkeeping.hpp"
#include "message.hpp"
#include "recording/profile.hpp"

namespace fiberscope {
namespace {

// Bounds what damage to one chunk can lose, and how long one write holds up the listener.
constexpr std::size_t kLargestChunk = std::size_t{128} << 10;
// For the record that crosses the target size, and the status after it.
constexpr std::size_t kChunkSlack = 512;
// At up to ten bytes a task, such a record and a status still fit in the slack.
constexpr std::size_t kClosesPerRecord = 24;

std::uint64_t flags_of(const Sample& sample) {
  using namespace field::sample_flag;
  const auto flag = [](bool is_set, std::uint64_t bit) { return is_set ? bit : 0; };
  return as_varint(sample.state) | flag(sample.open, kOpen) |
         flag(sample.stale_sticky, kStaleSticky) | flag(sample.same_turn, kSameTurn) |
         flag(sample.off_core, kOffCore) | flag(sample.idle, kIdle) |
         flag(sample.unfollowed, kUnfollowed) | flag(sample.in_callback, kInCallback) |
         flag(sample.in_doubt, kInDoubt) | flag(sample.crashed, kCrashed);
}

void encode_status(std::string& payload, const Status& status) {
  append_to_payload(payload, RecordKind::kStatus, encode_plain(status));
}

}  // namespace

std::string encode_ending(int signal) { return chunk_of(EndingRecord{signal}); }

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
      .number(kStallNs, run.stall_ns)
      .text(kCapture, run.capture)
      .text(kOrder, run.order)
      .text(kClock, run.clock)
      .text(kThreads, run.threads);
  for (const std::string& word : run.command) record.text(kCommand, word);
  append_record(RecordKind::kRun, record.view());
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
  append_record(RecordKind::kTask, record.view());
}

void Writer::add_spawn_stack(TaskId task, StackId stack) { add(SpawnStack{task, stack}); }

void Writer::add(const TraceEvent& event) {
  using namespace field::event;
  SmallMessage record;
  record.number(kKind, event.kind)
      .step(kCyclesStep, last_.event.cycles, event.cycles)
      .number(kWorker, plus_one(event.worker))
      .step(kTaskStep, last_.event.task, event.task)
      .step(kOtherStep, last_.event.other, event.other)
      .number(kWait, event.wait);
  append_record(RecordKind::kEvent, record.view());
}

std::uint32_t Writer::add(const WaitInfo& wait) {
  using namespace field::wait;
  SmallMessage record;
  record.number(kId, next_id(last_wait_))
      .text(kReason, wait.reason)
      .number(kObject, wait.object)
      .number(kHolder, wait.holder)
      .number(kFound, wait.found)
      .number(kOwner, wait.owner ? static_cast<std::uint64_t>(*wait.owner) + 1 : 0);
  append_record(RecordKind::kWait, record.view());
  return last_wait_;
}

StackId Writer::add_frame(StackId caller, Location location) {
  using namespace field::node;
  SmallMessage record;
  ++last_node_;
  record.number(kId, last_node_)
      .number(kCallerDistance, last_node_ - static_cast<std::uint64_t>(caller))
      .number(kModule, location.module)
      .number(kAddress, location.address);
  append_record(RecordKind::kNode, record.view());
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
      .number(kQueuedPercent, sample.queued_percent)
      .number(kLabelSet, sample.label_set);
  append_record(RecordKind::kSample, record.view());
}

void Writer::retract(const Sample& sample) {
  add(Retraction{sample.cycles, sample.task, sample.worker});
}

void Writer::add_window(std::uint64_t from_ns, std::uint64_t attempts_left_out) {
  add(WindowRecord{from_ns, attempts_left_out});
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
  append_record(RecordKind::kClose, record.view());
}

void Writer::encode_closed_tasks() {
  if (closed_tasks_.empty()) return;
  std::string record;
  protozero::pbf_writer writer(record);
  writer.add_uint64(field::close::kRound, closed_from_);
  writer.add_packed_uint64(field::close::kTasks, closed_tasks_.begin(), closed_tasks_.end());
  closed_tasks_.clear();
  append_record(RecordKind::kClose, record);
}

void Writer::append_record(RecordKind kind, std::string_view record) {
  if (full_) return;
  append_to_payload(payload_, kind, record);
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

void Writer::note_failure(int error) {
  header_.write_error = static_cast<std::uint32_t>(error);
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
