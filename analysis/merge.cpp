#include "analysis/merge.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>
#include <utility>

#include "analysis/markers.hpp"
#include "analysis/names.hpp"
#include "analysis/reports.hpp"
#include "recording/format/steps.hpp"
#include "routine_names.hpp"

namespace fiberscope {
namespace {

// For each file, its start on the common clock.
std::vector<std::uint64_t> place_in_time(const std::vector<LoadedFile>& files) {
  const auto start_of = [&](std::size_t index) { return files[index].profile.run.start_unix_ns; };
  std::vector<std::size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, start_of);
  std::vector<std::uint64_t> starts(files.size());
  std::uint64_t origin = 0;
  std::uint64_t end = 0;
  for (const std::size_t index : order) {
    starts[index] = std::min(start_of(index) - origin, end);
    origin = start_of(index) - starts[index];
    end = std::max(end, starts[index] + files[index].profile.duration_ns());
  }
  return starts;
}

// The files of each run, in order of time. Runs come in the order given.
std::vector<std::vector<std::size_t>> sort_into_runs(const std::vector<LoadedFile>& files) {
  const auto skipped = [&](std::size_t index) { return files[index].profile.skipped_ns; };
  std::vector<std::vector<std::size_t>> runs;
  std::map<std::pair<std::uint32_t, std::uint64_t>, std::size_t> numbers;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Profile& part = files[i].profile;
    const auto [number, is_new] = numbers.try_emplace(
        {part.header.pid, part.run.start_unix_ns - part.skipped_ns}, runs.size());
    // Two files that both begin at the start of a run are two runs, even with one pid and start
    // time.
    if (is_new || (skipped(i) == 0 && std::ranges::count(runs[number->second], 0, skipped) != 0)) {
      runs.push_back({i});
    } else {
      runs[number->second].push_back(i);
    }
  }
  for (std::vector<std::size_t>& run : runs) {
    std::ranges::sort(run, {}, skipped);
    for (std::size_t i = 1; i < run.size(); ++i) {
      if (skipped(run[i]) >= skipped(run[i - 1]) + files[run[i - 1]].profile.status.time_ns)
        continue;
      throw UserError(fmt::format(
          "{} and {} are windows of one run that overlap, whose samples would count twice",
          files[run[i - 1]].path, files[run[i]].path));
    }
  }
  return runs;
}

void add_counts(Counts& whole, const Counts& part) {
  whole.attempted += part.attempted;
  whole.recorded += part.recorded;
  whole.recorded_weight_ns += part.recorded_weight_ns;
  whole.stale_sticky_walked += part.stale_sticky_walked;
  for (std::size_t reason = 0; reason < whole.dropped.size(); ++reason) {
    whole.dropped[reason].count += part.dropped[reason].count;
    whole.dropped[reason].weight_ns += part.dropped[reason].weight_ns;
  }
}

// The ticks that the files took in each second of their sampling, whatever their periods.
double mean_hz(const std::vector<LoadedFile>& files) {
  double ticks = 0;
  double sampled_ns = 0;
  for (const LoadedFile& file : files) {
    const Status& status = file.profile.status;
    ticks += static_cast<double>(status.rounds_taken);
    sampled_ns +=
        static_cast<double>(status.rounds - std::min(status.rounds, status.rounds_paused)) *
        static_cast<double>(file.profile.header.period_ns);
  }
  return sampled_ns == 0 ? 0 : ticks / sampled_ns * 1e9;
}

// A name given with --switch is unknown only if no process had it, at any time.
void forget_names_found_elsewhere(std::map<std::uint32_t, SwitchRoutine>& routines) {
  std::set<std::string> found;
  for (const auto& [id, routine] : routines) {
    if (is_unknown_name(routine)) continue;
    found.insert({routine.name, demangle(routine.name), routine_name(routine)});
  }
  std::erase_if(routines, [&](const auto& entry) {
    return is_unknown_name(entry.second) && found.contains(entry.second.name);
  });
}

class Merger {
 public:
  explicit Merger(Profile& whole) : whole_(whole) {}

  // `highest` is the highest task id in any file of the process.
  void begin(ProcessInfo& process, TaskId highest) {
    process_ = &process;
    last_own_id_ = highest;
    life_ids_.clear();
    last_lives_.clear();
    worker_shift_ = process.worker_shift = workers_;
    task_shift_ = process.task_shift = tasks_;
    fibers_before_ = whole_.status.fibers;
    live_.clear();
    run_end_ns_.reset();
  }

  // The files of a process come in order of time.
  void add(const LoadedFile& file, std::uint64_t start_ns) {
    const Profile& part = file.profile;
    part_ = &part;
    start_ns_ = start_ns;
    number_later_lives(part);
    using enum RecordKind;
    // A record comes after those that it refers to, whose new ids it needs.
    static constexpr auto kSteps = std::to_array<PassStep<void (Merger::*)(const Profile&)>>({
        {{kSwitchRoutine}, &Merger::add_routines},
        {{kModule, kSymbol, kText}, &Merger::add_modules},
        {{kNode}, &Merger::add_nodes},
        {{kSuspectStack, kVerdict}, &Merger::add_suspects},
        {{kWorker, kTask, kSpawnStack, kStackUse, kEntryStack}, &Merger::add_workers_and_tasks},
        {{kWait}, &Merger::add_waits},
        {{kLabelSet}, &Merger::add_label_sets},
        {{kSample}, &Merger::add_samples},
        {{kEvent}, &Merger::add_trace},
        {{kMarker, kCounter}, &Merger::add_markers},
        {{kAllocation, kFree}, &Merger::add_allocations},
        {{kRun, kStatus}, &Merger::add_totals},
        // They are among the faults, below.
        {{kSymbolNote, kEnding}},
        // Each file's frames have been given their names.
        {{kLoadedFunction}},
        // The reader has applied these.
        {{kClose, kRetraction, kWindow}},
    });
    run_steps<kSteps>(*this, part);
    for (const std::string& fault : faults_of(part))
      whole_.symbols.notes.push_back(file.path + ": " + fault);
  }

 private:
  void add_totals(const Profile& part) {
    for (const auto& [from, to] : part.pauses)
      whole_.pauses.emplace_back(start_ns_ + from, start_ns_ + to);
    run_end_ns_ = part.skipped_ns + part.status.time_ns;
    process_->duration_ns = start_ns_ + part.duration_ns() - process_->start_ns;
    process_->recorded_ns = start_ns_ + part.status.time_ns - process_->start_ns;
    add_counts(whole_.counts, part.counts);
    whole_.header.lost_attempts += part.header.lost_attempts;
    whole_.header.lost_weight_ns += part.header.lost_weight_ns;
    whole_.run.all_tasks |= part.run.all_tasks;
    whole_.run.trace |= part.run.trace;
    whole_.run.alloc_interval = std::max(whole_.run.alloc_interval, part.run.alloc_interval);
    for (const auto total : {&Status::lost_events, &Status::lost_markers, &Status::lost_allocations,
                             &Status::missed_callbacks, &Status::listener_cpu_ns, &Status::scans,
                             &Status::unread_bytes, &Status::modules_missing}) {
      whole_.status.*total += part.status.*total;
    }
    whole_.file_bytes += part.file_bytes;
    // Each window counts the tasks made from the start of its run.
    whole_.status.fibers = fibers_before_ + part.status.fibers;
    fibers_before_ += part.later_lives.size();
    for (const auto flag :
         {&Status::parked_unlisted, &Status::timer_only, &Status::states_guessed,
          &Status::sleeps_without_stacks, &Status::from_outside, &Status::from_registry}) {
      whole_.status.*flag |= part.status.*flag;
    }
    whole_.header.run = std::max(whole_.header.run, part.header.run);
    whole_.status.time_ns = std::max(whole_.status.time_ns, start_ns_ + part.duration_ns());
    whole_.status.rounds = std::max(whole_.status.rounds, round_of(part.status.rounds));
  }

  template <typename Id, typename Number>
  static Id shift(Id id, Number by, Number& most) {
    const auto number = static_cast<Number>(id);
    if (number >= std::numeric_limits<Number>::max() - by) {
      throw UserError("the recordings have too many workers or tasks to be read as one");
    }
    most = std::max(most, number + by);
    return Id{number + by};
  }

  std::optional<WorkerId> shifted(std::optional<WorkerId> worker) {
    if (!worker) return worker;
    std::uint32_t last = 0;
    worker = shift(*worker, worker_shift_, last);
    workers_ = std::max(workers_, last + 1);
    return worker;
  }

  TaskId shifted(TaskId task) {
    if (task == TaskId{}) return task;
    const auto life = life_ids_.find(task);
    return shift(life == life_ids_.end() ? task : life->second, task_shift_, tasks_);
  }

  // Each file gave ids of its own to the tasks that reused a finished one's stack, and those may be
  // other tasks' ids in the next file. There, the last such task goes on under the stack's id.
  void number_later_lives(const Profile& part) {
    life_ids_ = last_lives_;
    std::vector<std::pair<TaskId, LaterLife>> lives(part.later_lives.begin(),
                                                    part.later_lives.end());
    std::ranges::stable_sort(lives, {}, [](const auto& life) { return life.second.after_ns; });
    for (const auto& [id, life] : lives) {
      last_own_id_ = TaskId{static_cast<std::uint64_t>(last_own_id_) + 1};
      life_ids_[id] = last_lives_[life.written_as] = last_own_id_;
    }
  }

  // Processes that ran one file found the same routines, and each window repeats them.
  void add_routines(const Profile& part) {
    for (const auto& entry : part.switch_routines) {
      const SwitchRoutine& routine = entry.second;
      const auto next = static_cast<std::uint32_t>(routines_.size() + 1);
      if (routines_.emplace(routine.module, routine.address, routine.name, routine.how).second) {
        (whole_.switch_routines[next] = routine).id = next;
      }
    }
  }

  void add_suspects(const Profile& part) {
    for (SuspectStack suspect : part.suspects) {
      suspect.stack = stack_ids_[static_cast<std::size_t>(suspect.stack)];
      suspect.returns_to = moved(suspect.returns_to);
      if (suspect.entry) suspect.entry = moved(*suspect.entry);
      suspect.file_node = 0;
      whole_.suspects.push_back(suspect);
    }
  }

  [[nodiscard]] Location moved(Location location) const {
    const auto own = own_addresses_.find(location.address);
    if (location.module == 0 && own != own_addresses_.end()) return {0, own->second};
    const auto module = module_ids_.find(location.module);
    return {module == module_ids_.end() ? 0 : module->second, location.address};
  }

  [[nodiscard]] Cycles moved(Cycles cycles) const {
    return Cycles{start_ns_ + part_->time_ns(cycles)};
  }

  [[nodiscard]] Round round_of(Round round) const {
    return (start_ns_ + round * part_->header.period_ns) / whole_.header.period_ns;
  }

  // For a Sample or an EventOrigin.
  template <typename Record>
  void move(Record& record) {
    record.cycles = moved(record.cycles);
    record.worker = shifted(record.worker);
    record.task = shifted(record.task);
    record.stack = stack_ids_[static_cast<std::size_t>(record.stack)];
    record.label_set = label_set_ids_[record.label_set];
  }

  // Processes that ran one file share its module, and so their stacks.
  void add_modules(const Profile& part) {
    module_ids_.clear();
    for (const auto& [id, module] : part.modules) {
      const auto next = static_cast<std::uint32_t>(modules_.size() + 1);
      const auto [known, is_new] =
          modules_.try_emplace({module.path, module.build_id, module.modified_ns}, next);
      if (is_new) (whole_.modules[next] = module).id = next;
      module_ids_[id] = known->second;
    }
    SymbolTable& symbols = whole_.symbols;
    own_addresses_.clear();
    for (const auto& [location, frames] : part.symbols.frames) {
      // Processes may have generated different code at one address. No real one has the top bit.
      const auto taken =
          location.module == 0 ? symbols.frames.find(location) : symbols.frames.end();
      if (taken != symbols.frames.end() && !frames.empty() && !taken->second.empty() &&
          symbols.text(taken->second[0].function) != part.symbols.text(frames[0].function)) {
        own_addresses_[location.address] = std::uint64_t{1} << 63 | symbols.frames.size();
      }
      const auto [entry, is_new] = symbols.frames.try_emplace(moved(location), frames);
      if (!is_new) continue;
      for (SourceFrame& frame : entry->second) {
        frame.function = symbols.intern(part.symbols.text(frame.function));
        frame.file = symbols.intern(part.symbols.text(frame.file));
      }
    }
  }

  void add_workers_and_tasks(const Profile& part) {
    for (const auto& entry : part.workers) {
      const WorkerId id = *shifted(entry.first);
      (whole_.workers[id] = entry.second).id = id;
    }
    for (const auto& entry : part.tasks) {
      TaskInfo task = entry.second;
      task.id = shifted(task.id);
      task.sticky_worker = shifted(task.sticky_worker);
      task.parent = shifted(task.parent);
      task.spawn_stack = stack_ids_[static_cast<std::size_t>(task.spawn_stack)];
      TaskInfo& known = whole_.tasks[task.id];
      if (task.spawn_stack == StackId::kEmpty) task.spawn_stack = known.spawn_stack;
      known = std::move(task);
    }
    for (const EntryStack& entry : part.entry_stacks) {
      whole_.entry_stacks.push_back({shifted(entry.task),
                                     stack_ids_[static_cast<std::size_t>(entry.stack)],
                                     entry.is_of_pointers});
    }
    for (StackUse use : part.stack_uses) {
      use.task = shifted(use.task);
      whole_.stack_uses.push_back(use);
    }
  }

  void add_nodes(const Profile& part) {
    std::vector<StackId> ids(part.nodes.size());
    for (std::size_t i = 1; i < ids.size(); ++i) {
      const StackNode& node = part.nodes[i];
      const StackNode merged{ids[static_cast<std::size_t>(node.caller)], moved(node.location),
                             node.damaged};
      const auto [known, is_new] =
          nodes_.try_emplace({merged.caller, merged.location}, StackId{whole_.nodes.size()});
      if (is_new) whole_.nodes.push_back(merged);
      ids[i] = known->second;
    }
    stack_ids_ = std::move(ids);
  }

  void add_waits(const Profile& part) {
    wait_ids_.clear();
    for (const auto& [id, wait] : part.waits) {
      const auto next = static_cast<std::uint32_t>(whole_.waits.size() + 1);
      wait_ids_[id] = next;
      (whole_.waits[next] = wait).holder = shifted(wait.holder);
      whole_.waits[next].owner = shifted(wait.owner);
    }
  }

  void add_label_sets(const Profile& part) {
    label_set_ids_.clear();
    for (const auto& [id, label_set] : part.label_sets) {
      const auto next = static_cast<std::uint32_t>(whole_.label_sets.size() + 1);
      whole_.label_sets[label_set_ids_[id] = next] = label_set;
    }
  }

  void add_markers(const Profile& part) {
    for (Marker marker : part.markers) {
      const std::uint64_t length = duration_ns(part, marker);
      move(marker);
      marker.end_worker = shifted(marker.end_worker);
      if (marker.until) {
        // It may have begun in the file before.
        const auto end = static_cast<std::uint64_t>(*(marker.until = moved(*marker.until)));
        marker.cycles = Cycles{end - std::min(end, length)};
      }
      whole_.markers.push_back(std::move(marker));
    }
    for (const auto& [name, values] : part.counters) {
      std::vector<CounterValue>& all = process_->counters[name];
      for (const CounterValue& value : values) {
        const bool is_carried_over = run_end_ns_ == part.skipped_ns && !all.empty() &&
                                     signed_time_ns(part, value.cycles) < 0;
        if (!is_carried_over) all.push_back({moved(value.cycles), value.value});
      }
    }
  }

  // Each file of a run repeats the allocations that were live at its start. They are added once.
  void add_allocations(const Profile& part) {
    std::unordered_map<std::uint64_t, std::size_t> live;
    for (Allocation made : part.allocations) {
      const std::uint64_t own_id = made.id;
      const auto known = made.earlier ? live_.extract(own_id) : decltype(live_)::node_type();
      const std::size_t index = known ? known.mapped() : whole_.allocations.size();
      move(made);
      made.id = index + 1;
      if (!known) whole_.allocations.push_back(made);
      if (made.free) {
        Free& free = whole_.allocations[index].free.emplace(*made.free);
        move(free);
        free.allocation = made.id;
      } else if (!made.untracked) {
        live[own_id] = index;
      }
    }
    // These were freed between the two windows.
    for (const auto& entry : live_) {
      whole_.allocations[entry.second].free = Free{{Cycles{start_ns_}}, entry.second + 1};
    }
    live_ = std::move(live);
  }

  void add_trace(const Profile& part) {
    if (part.run.trace && run_end_ns_ && run_end_ns_ != part.skipped_ns) {
      for (const auto& entry : part.workers) {
        whole_.trace.push_back({.cycles = Cycles{start_ns_},
                                .worker = shifted(entry.first),
                                .kind = TraceEvent::Kind::kGap});
      }
    }
    for (TraceEvent event : part.trace) {
      event.cycles = moved(event.cycles);
      event.worker = shifted(event.worker);
      // A gap on no worker has no task either, and needs one to say which process it is of.
      if (event.kind == TraceEvent::Kind::kGap) event.task = TaskId{1};
      event.task = shifted(event.task);
      event.other = shifted(event.other);
      event.wait = wait_ids_[event.wait];
      whole_.trace.push_back(event);
    }
  }

  void add_samples(const Profile& part) {
    for (Sample sample : part.samples) {
      const Round end = round_of(sample.round + sample.ticks);
      sample.round = round_of(sample.round);
      // A run of drops keeps its ticks, which are its count of attempts.
      if (!sample.dropped() || sample.open) sample.ticks = end - sample.round;
      move(sample);
      sample.wait = wait_ids_[sample.wait];
      whole_.samples.push_back(sample);
    }
  }

  Profile& whole_;
  std::uint32_t workers_ = 0;  // Ids taken so far.
  std::uint64_t tasks_ = 0;
  std::map<std::tuple<std::string, std::string, std::int64_t>, std::uint32_t> modules_;
  std::map<std::pair<StackId, Location>, StackId> nodes_;
  std::set<std::tuple<std::string, std::uint64_t, std::string, std::string>> routines_;
  // Of the process that is being added.
  ProcessInfo* process_ = nullptr;
  std::uint32_t worker_shift_ = 0;
  std::uint64_t task_shift_ = 0;
  std::uint64_t fibers_before_ = 0;
  TaskId last_own_id_{};                           // Before the shift, as are the next two.
  std::unordered_map<TaskId, TaskId> last_lives_;  // By the id that the process wrote.
  std::unordered_map<TaskId, TaskId> life_ids_;    // By the ids of the file that is being added.
  std::optional<std::uint64_t> run_end_ns_;  // Of its last file so far, on the run's own clock.
  std::unordered_map<std::uint64_t, std::size_t> live_;  // From its own ids to the whole's indexes.
  // Of the file that is being added.
  const Profile* part_ = nullptr;
  std::uint64_t start_ns_ = 0;
  std::unordered_map<std::uint32_t, std::uint32_t> label_set_ids_;
  std::unordered_map<std::uint32_t, std::uint32_t> module_ids_;
  std::map<std::uint64_t, std::uint64_t> own_addresses_;  // For generated code that would clash.
  std::unordered_map<std::uint32_t, std::uint32_t> wait_ids_;
  std::vector<StackId> stack_ids_;
};

}  // namespace

ProcessInfo ProcessInfo::of(const Profile& profile) {
  return {.pid = profile.header.pid,
          .command = fmt::format("{}", fmt::join(profile.run.command, " ")),
          .duration_ns = profile.duration_ns(),
          .recorded_ns = profile.status.time_ns,
          .all_tasks = profile.run.all_tasks};
}

const ProcessInfo* process_of(std::span<const ProcessInfo> processes, const Sample& sample) {
  if (processes.size() == 1) return processes.data();
  if (processes.empty() || (!sample.worker && sample.task == TaskId{})) return nullptr;
  const auto after = std::ranges::partition_point(processes, [&](const ProcessInfo& process) {
    return sample.worker ? WorkerId{process.worker_shift} <= *sample.worker
                         : TaskId{process.task_shift} < sample.task;
  });
  return &*std::prev(after);
}

Merged merge(std::vector<LoadedFile> files) {
  Merged merged;
  Profile& whole = merged.profile;
  if (files.size() == 1) {
    merged.processes = {ProcessInfo::of(files.front().profile)};
    whole = std::move(files.front().profile);
    return merged;
  }
  const std::vector<std::uint64_t> starts = place_in_time(files);
  const auto runs = sort_into_runs(files);
  const Profile& first = files[runs.front().front()].profile;
  whole.header = {.pid = first.header.pid, .period_ns = first.header.period_ns};
  whole.run = {.command = first.run.command, .start_unix_ns = first.run.start_unix_ns};
  if (runs.size() == 1) {
    whole.run.threads = first.run.threads;
    whole.skipped_ns = first.skipped_ns;
  } else {
    whole.run.command.push_back(fmt::format("(and {} more)", runs.size() - 1));
  }
  std::size_t samples = 0;
  for (const LoadedFile& file : files) {
    const Profile& part = file.profile;
    whole.header.period_ns = std::min(whole.header.period_ns, part.header.period_ns);
    whole.run.requested_hz = std::max(whole.run.requested_hz, part.run.requested_hz);
    whole.run.start_unix_ns = std::min(whole.run.start_unix_ns, part.run.start_unix_ns);
    samples += part.samples.size();
  }
  whole.samples.reserve(samples);

  const double taken_share =
      std::min(1.0, mean_hz(files) * static_cast<double>(whole.header.period_ns) / 1e9);

  Merger merger(whole);
  for (const std::vector<std::size_t>& run : runs) {
    ProcessInfo& process =
        merged.processes.emplace_back(ProcessInfo::of(files[run.front()].profile));
    process.start_ns = starts[run.front()];
    TaskId highest{};
    for (const std::size_t index : run) {
      highest = std::max(highest, highest_task_id(files[index].profile));
    }
    merger.begin(process, highest);
    for (const std::size_t index : run) {
      merger.add(files[index], starts[index]);
      files[index] = {};
    }
  }
  forget_names_found_elsewhere(whole.switch_routines);
  if (runs.size() == 1) whole.counters = std::exchange(merged.processes.front().counters, {});
  std::ranges::stable_sort(whole.markers, {}, &Marker::cycles);
  std::ranges::stable_sort(whole.allocations, {}, &Allocation::cycles);
  std::ranges::sort(whole.pauses);
  std::ranges::stable_sort(whole.samples, {}, &Sample::cycles);
  std::ranges::stable_sort(whole.trace, {}, &TraceEvent::cycles);
  whole.status.finished = true;
  whole.status.rounds_taken =
      static_cast<Round>(std::round(taken_share * static_cast<double>(whole.status.rounds)));
  whole.status.cycles = Cycles{whole.status.time_ns};
  whole.clock = {{Cycles{}, 0}, {Cycles{whole.status.time_ns + 1}, whole.status.time_ns + 1}};
  return merged;
}

}  // namespace fiberscope
