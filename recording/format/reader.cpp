#include <algorithm>
#include <set>

#include "bookkeeping.hpp"
#include "read_annotations.hpp"
#include "recording/settings.hpp"
#include "recording/sinks/window.hpp"

namespace fiberscope {
namespace {

// A stable sort that is quick on records that are nearly in order, as they are written: it merges
// each sorted run with the few records before it that overlap it.
template <typename Record>
void sort_by_cycles(std::vector<Record>& records) {
  const auto earlier = [](const Record& a, const Record& b) { return a.cycles < b.cycles; };
  // After this many moves the records are too far out of order for that to pay.
  std::size_t moves_left = 8 * records.size();
  for (auto run = records.begin(); run != records.end();) {
    const auto end = std::is_sorted_until(run, records.end(), earlier);
    const auto from = std::upper_bound(records.begin(), run, *run, earlier);
    const auto moves = static_cast<std::size_t>(end - from);
    if (moves > moves_left) return std::stable_sort(records.begin(), records.end(), earlier);
    moves_left -= moves;
    std::inplace_merge(from, run, end, earlier);
    run = end;
  }
}

class Reader {
 public:
  Profile read(std::string_view bytes) {
    gather(bytes);
    weigh_samples();
    apply_window();
    count_samples();
    remove_finished_tasks(profile_);
    return std::move(profile_);
  }

  Profile read_as_written(std::string_view bytes) {
    gather(bytes);
    return std::move(profile_);
  }

 private:
  void gather(std::string_view bytes) {
    profile_.header = decode_header(bytes);
    profile_.file_bytes = bytes.size();
    if (profile_.header.period_ns == 0) profile_.unreadable_bytes = kHeaderBytes;
    // Pages that are never touched cost nothing, and growing by copying would touch twice as many.
    constexpr std::size_t kUsualSampleBytes = 12;
    profile_.samples.reserve(bytes.size() / kUsualSampleBytes);
    read_chunks(bytes.substr(kHeaderBytes));
    close_all();
    recover_period();
    apply_retractions();
    match_frees();
    sort_by_cycles(profile_.samples);
    sort_by_cycles(profile_.trace);
    sort_by_cycles(profile_.markers);
    sort_by_cycles(profile_.allocations);
    for (auto& [name, values] : profile_.counters) sort_by_cycles(values);
    for (const auto& [task, stack] : spawn_stacks_) {
      profile_.tasks.try_emplace(task, TaskInfo{task}).first->second.spawn_stack = stack;
    }
    for (SuspectStack& suspect : profile_.suspects) suspect.verdict = verdicts_[suspect.file_node];
    // The writer's own count tells how many attempts were in the chunks that were lost.
    const std::uint64_t accounted = attempts_read_ + window_.attempts_left_out;
    attempts_unread_ = profile_.status.attempted - std::min(profile_.status.attempted, accounted);
  }

  void read_chunks(std::string_view bytes) {
    // A false start is a chunk that proves bad. Each can cost a checksum over megabytes.
    constexpr int kMostFalseStarts = 256;
    for (int false_starts = 0; !bytes.empty();) {
      const auto payload = chunk_payload(bytes);
      if (payload && read_chunk(*payload)) {
        bytes.remove_prefix(kChunkOverhead + payload->size());
        continue;
      }
      // The records that closed the open samples may be in the part that is skipped.
      close_all();
      std::size_t gap = payload ? kChunkOverhead + payload->size() : bytes.find(kChunkMagic, 1);
      if (++false_starts > kMostFalseStarts || gap > bytes.size()) gap = bytes.size();
      profile_.unreadable_bytes += gap;
      bytes.remove_prefix(gap);
    }
  }

  bool read_chunk(std::string_view payload) {
    last_sample_ = {};
    last_task_ = {};
    last_event_ = {};
    texts_.clear();
    annotations_.emplace(texts_, profile_.symbols);
    try {
      for_each_field(payload, [&](const Field& record) { read_record(record); });
      return true;
    } catch (const protozero::exception&) {
      return false;
    }
  }

  // It has no default, so that the compiler finds a missing kind. A later release's are skipped.
  void read_record(const Field& record) {
    using enum RecordKind;
    switch (RecordKind{record.tag}) {
      case kSample: return add_sample(record.bytes);
      case kEvent: return add_event(record.bytes);
      case kSpawnStack: return add_spawn_stack(read_plain<SpawnStack>(record.bytes));
      case kEntryStack: return add_entry_stack(read_plain<EntryStack>(record.bytes));
      case kStackUse: return profile_.stack_uses.push_back(read_plain<StackUse>(record.bytes));
      case kClose: return read_close(record.bytes);
      case kNode: return add_node(record.bytes);
      case kStatus: return add_status(read_plain<Status>(record.bytes));
      case kTask: return add_task(record.bytes);
      case kWorker: return put(profile_.workers, read_plain<WorkerInfo>(record.bytes));
      case kModule: return put(profile_.modules, read_plain<ModuleInfo>(record.bytes));
      case kLoadedFunction: {
        const auto function = read_plain<LoadedFunction>(record.bytes);
        profile_.loaded_functions[{function.module, function.address}] = function;
        return;
      }
      case kSymbol: return read_symbol(record.bytes, texts_, profile_.symbols);
      case kText: return texts_.push_back(profile_.symbols.intern(record.bytes));
      case kSymbolNote: profile_.symbols.notes.emplace_back(record.bytes); return;
      case kWait: profile_.waits.insert(read_wait(record.bytes)); return;
      case kEnding: profile_.fatal_signal = read_plain<EndingRecord>(record.bytes).signal; return;
      case kRun: profile_.run = read_run(record.bytes); return;
      case kLabelSet: profile_.label_sets.insert(AnnotationReader::label_set(record.bytes)); return;
      case kMarker:
        return find_stack(profile_.markers.emplace_back(annotations_->marker(record.bytes)));
      case kAllocation:
        return find_stack(
            profile_.allocations.emplace_back(annotations_->allocation(record.bytes)));
      case kFree: return frees_.push_back(annotations_->free(record.bytes));
      case kCounter: return add_counter(annotations_->counter(record.bytes));
      case kRetraction: retracted_.insert(read_plain<Retraction>(record.bytes)); return;
      case kWindow: window_ = read_plain(record.bytes, window_); return;
      case kSwitchRoutine:
        return put(profile_.switch_routines, read_plain<SwitchRoutine>(record.bytes));
      case kSuspectStack: return add_suspect(read_suspect_stack(record.bytes));
      case kVerdict: return add_verdict(read_plain<VerdictOnStack>(record.bytes));
    }
  }

  template <typename Map, typename Info>
  static void put(Map& map, Info info) {
    map[info.id] = std::move(info);
  }

  void add_status(const Status& status) {
    if (profile_.status.paused) {
      profile_.pauses.back().second = std::max(profile_.pauses.back().first, status.time_ns);
    } else if (status.paused) {
      profile_.pauses.emplace_back(status.time_ns, status.time_ns);
    }
    profile_.status = status;
    if (window_.from_ns != 0 || window_.last_ns != 0) statuses_.push_back(status);
    auto& clock = profile_.clock;
    if (clock.empty() ||
        (status.cycles > clock.back().first && status.time_ns >= clock.back().second)) {
      clock.emplace_back(status.cycles, status.time_ns);
    }
  }

  // From the file's id for a node to the profile's. Nothing if the node was in a lost chunk.
  [[nodiscard]] std::optional<StackId> find_node(std::uint64_t file_id) const {
    if (file_id < file_ids_.size() && file_ids_[file_id] == file_id) return StackId{file_id};
    const auto found = std::ranges::lower_bound(file_ids_, file_id);
    if (found == file_ids_.end() || *found != file_id) return std::nullopt;
    return static_cast<StackId>(found - file_ids_.begin());
  }

  void add_node(std::string_view record) {
    std::uint64_t id = 0;
    std::uint64_t step = 0;
    StackNode node;
    for_each_field(record, [&](const Field& field) {
      switch (field.tag) {
        case field::node::kId: field.into(id); break;
        case field::node::kCallerDistance: field.into(step); break;
        case field::node::kModule: field.into(node.location.module); break;
        case field::node::kAddress: field.into(node.location.address); break;
      }
    });
    if (id <= file_ids_.back()) return;
    auto caller = find_node(id - step);
    // A chain longer than any walk is not from fiberscope, and would only slow every report.
    if (caller && depths_[static_cast<std::size_t>(*caller)] == kDeepestWalk) caller.reset();
    node.caller = caller.value_or(StackId::kEmpty);
    node.damaged = !caller || profile_.node(*caller).damaged;
    file_ids_.push_back(id);
    depths_.push_back(depths_[static_cast<std::size_t>(node.caller)] + 1);
    profile_.nodes.push_back(node);
  }

  template <typename Record>
  void find_stack(Record& record) {
    const auto stack = find_node(static_cast<std::uint64_t>(record.stack));
    record.stack = stack.value_or(StackId::kEmpty);
    if (!stack || profile_.node(*stack).damaged) record.end = StackEnd::kFileDamaged;
  }

  void add_sample(std::string_view record) {
    Sample sample = last_sample_ = read_sample(record, last_sample_);
    find_stack(sample);
    attempts_read_ += sample.attempts();
    if (sample.open) {
      const std::size_t index = profile_.samples.size();
      if (sample.worker) {
        open_workers_[*sample.worker] = index;
      } else {
        open_tasks_[sample.task] = index;
      }
    }
    profile_.samples.push_back(sample);
  }

  void add_task(std::string_view record) {
    TaskInfo task = last_task_ = read_task(record, last_task_);
    // A parent's id is lower, so a chain of parents always ends.
    if (task.parent >= task.id) task.parent = {};
    put(profile_.tasks, std::move(task));
  }

  void add_event(std::string_view record) {
    last_event_ = read_event(record, last_event_);
    if (last_event_.kind != TraceEvent::Kind::kCount) profile_.trace.push_back(last_event_);
  }

  void add_spawn_stack(const SpawnStack& record) {
    if (const auto stack = find_node(static_cast<std::uint64_t>(record.stack))) {
      spawn_stacks_.emplace_back(record.task, *stack);
    }
  }

  void add_entry_stack(const EntryStack& record) {
    if (const auto stack = find_node(static_cast<std::uint64_t>(record.stack))) {
      profile_.entry_stacks.push_back({record.task, *stack, record.is_of_pointers});
    }
  }

  void add_verdict(const VerdictOnStack& record) {
    verdicts_.emplace(record.stack, known_or(record.verdict, SuspectStack::Verdict::kUndecided));
  }

  void add_suspect(SuspectStack suspect) {
    const auto stack = find_node(suspect.file_node);
    if (!stack || profile_.node(*stack).damaged) return;
    suspect.stack = *stack;
    profile_.suspects.push_back(suspect);
  }

  void add_counter(const std::pair<std::string, CounterValue>& named) {
    profile_.counters[named.first].push_back(named.second);
  }

  void read_close(std::string_view record) {
    Round from = 0;
    for_each_field(record, [&](const Field& field) {
      switch (field.tag) {
        case field::close::kRound: field.into(from); break;
        case field::close::kWorker:
          close(open_workers_, static_cast<WorkerId>(field.number), from);
          break;
        case field::close::kTasks:
          for (const std::uint64_t task : field.packed()) close(open_tasks_, TaskId{task}, from);
      }
    });
  }

  template <typename Key>
  void close(std::unordered_map<Key, std::size_t>& open, Key key, Round from) {
    const auto found = open.find(key);
    if (found == open.end()) return;
    extend(profile_.samples[found->second], from);
    open.erase(found);
  }

  void close_all() {
    const auto leave_unclosed = [&](std::size_t index) {
      profile_.samples[index].unclosed = true;
      extend(profile_.samples[index], profile_.status.rounds);
    };
    for (const auto& entry : open_tasks_) leave_unclosed(entry.second);
    for (const auto& entry : open_workers_) leave_unclosed(entry.second);
    open_tasks_ = {};
    open_workers_ = {};
  }

  static void extend(Sample& sample, Round until) {
    if (until > sample.round) sample.ticks = std::max(sample.ticks, until - sample.round);
  }

  void recover_period() {
    if (profile_.header.period_ns != 0) return;
    // Far below any rate that can be asked for, and high enough for the period not to overflow.
    if (profile_.run.requested_hz < 1e-3) {
      throw UserError("the recording's header and first chunk are both damaged");
    }
    profile_.header.period_ns = static_cast<std::uint64_t>(1e9 / profile_.run.requested_hz);
  }

  void apply_retractions() {
    if (retracted_.empty()) return;
    for (Sample& sample : profile_.samples) {
      if (sample.dropped() || !retracted_.contains({sample.cycles, sample.task, sample.worker}))
        continue;
      sample.drop = DropReason::kCallbackFailed;
      sample.stack = StackId::kEmpty;
    }
  }

  void match_frees() {
    std::ranges::sort(frees_, {}, &Free::allocation);
    for (Allocation& made : profile_.allocations) {
      const auto found = std::ranges::lower_bound(frees_, made.id, {}, &Free::allocation);
      if (found == frees_.end() || found->allocation != made.id) continue;
      made.free = *found;
      made.free->stack = StackId::kEmpty;
      made.free->cycles = std::max(found->cycles, made.cycles);
    }
  }

  // A window begins at a status, because only there is the round known along with the time.
  void apply_window() {
    const std::uint64_t end = profile_.status.time_ns;
    const bool has_aged = window_.last_ns != 0 && window_.last_ns < end;
    const std::uint64_t from = std::max(window_.from_ns, has_aged ? end - window_.last_ns : 0);
    const auto origin = std::ranges::find_if(
        statuses_, [&](const Status& status) { return status.time_ns >= from; });
    if (from != 0 && origin != statuses_.end())
      cut_before(*origin, from > window_.from_ns, profile_);
  }

  void weigh_samples() {
    const std::uint64_t period = profile_.header.period_ns;
    for (Sample& sample : profile_.samples) {
      // The weight that was written for an open sample is that of its first round only.
      const std::uint64_t first = sample.weight_ns != 0 ? sample.weight_ns : period;
      if (sample.open || sample.weight_ns == 0)
        sample.weight_ns = first + (sample.ticks - 1) * period;
    }
  }

  void count_samples() {
    Counts& counts = profile_.counts;
    const auto loss = [&](DropReason reason) -> Loss& {
      return counts.dropped.at(static_cast<std::size_t>(reason));
    };
    for (const Sample& sample : profile_.samples) {
      counts.attempted += sample.attempts();
      if (sample.dropped()) {
        loss(sample.drop).count += sample.attempts();
        loss(sample.drop).weight_ns += sample.weight_ns;
      } else {
        ++counts.recorded;
        counts.recorded_weight_ns += sample.weight_ns;
        counts.stale_sticky_walked += sample.stale_sticky ? 1 : 0;
      }
    }
    loss(DropReason::kFileDamaged).count += attempts_unread_;
    counts.attempted += attempts_unread_;
    if (profile_.skipped_ns != 0) profile_.status.attempted = counts.attempted;
    loss(DropReason::kBufferFull).count += profile_.header.lost_attempts;
    loss(DropReason::kBufferFull).weight_ns += profile_.header.lost_weight_ns;
    counts.attempted += profile_.header.lost_attempts;
  }

  Profile profile_;
  std::uint64_t attempts_read_ = 0;
  std::uint64_t attempts_unread_ = 0;
  WindowRecord window_;
  std::vector<Status> statuses_;  // Those since the first Window record.
  std::set<Retraction> retracted_;
  std::unordered_map<std::uint64_t, SuspectStack::Verdict> verdicts_;  // By the file's node id.
  std::vector<Free> frees_;
  std::optional<AnnotationReader> annotations_;
  Sample last_sample_;
  TaskInfo last_task_;
  TraceEvent last_event_;
  std::vector<std::pair<TaskId, StackId>> spawn_stacks_;
  std::vector<std::uint32_t> texts_;
  std::vector<std::uint64_t> file_ids_{0};  // For each of the profile's nodes; they rise.
  std::vector<std::uint32_t> depths_{0};
  std::unordered_map<TaskId, std::size_t> open_tasks_;
  std::unordered_map<WorkerId, std::size_t> open_workers_;
};

}  // namespace

Profile read_profile(std::string_view bytes) { return Reader().read(bytes); }

Profile read_profile_as_written(std::string_view bytes) { return Reader().read_as_written(bytes); }

}  // namespace fiberscope
