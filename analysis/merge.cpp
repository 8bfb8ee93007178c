#include "analysis/merge.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "analysis/reports.hpp"

namespace fiberscope {
namespace {

std::vector<ProcessInfo> place_in_time(const std::vector<LoadedFile>& files) {
  std::vector<ProcessInfo> processes;
  for (const LoadedFile& file : files) processes.push_back(ProcessInfo::of(file.profile));
  const auto start_of = [&](std::size_t index) { return files[index].profile.run.start_unix_ns; };
  std::vector<std::size_t> order(files.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, start_of);
  std::uint64_t origin = 0;
  std::uint64_t end = 0;
  for (const std::size_t index : order) {
    ProcessInfo& process = processes[index];
    process.start_ns = std::min(start_of(index) - origin, end);
    origin = start_of(index) - process.start_ns;
    end = std::max(end, process.start_ns + process.duration_ns);
  }
  return processes;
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

class Merger {
 public:
  explicit Merger(Profile& whole) : whole_(whole) {}

  void add(const LoadedFile& file, ProcessInfo& process) {
    const Profile& part = file.profile;
    worker_shift_ = process.worker_shift = workers_;
    task_shift_ = process.task_shift = tasks_;
    add_modules(part);
    stack_ids_ = add_nodes(part);
    add_owners(part);
    add_waits(part);
    add_samples(part, process.start_ns);
    add_trace(part, process.start_ns);
    add_counts(whole_.counts, part.counts);
    whole_.header.lost_attempts += part.header.lost_attempts;
    whole_.header.lost_weight_ns += part.header.lost_weight_ns;
    whole_.run.all_tasks |= part.run.all_tasks;
    whole_.run.trace |= part.run.trace;
    whole_.status.lost_events += part.status.lost_events;
    whole_.file_bytes += part.file_bytes;
    whole_.status.fibers += part.status.fibers;
    whole_.status.listener_cpu_ns += part.status.listener_cpu_ns;
    whole_.status.time_ns = std::max(whole_.status.time_ns, process.start_ns + process.duration_ns);
    whole_.status.rounds =
        std::max(whole_.status.rounds, round_of(part, process.start_ns, part.status.rounds));
    for (const std::string& warning : warnings_about(part)) {
      whole_.symbols.notes.push_back(file.path + ": " + warning);
    }
  }

 private:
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

  TaskId shifted(TaskId task) { return task == TaskId{} ? task : shift(task, task_shift_, tasks_); }

  [[nodiscard]] Location moved(Location location) const {
    const auto module = module_ids_.find(location.module);
    return {module == module_ids_.end() ? 0 : module->second, location.address};
  }

  [[nodiscard]] Round round_of(const Profile& part, std::uint64_t start_ns, Round round) const {
    return (start_ns + round * part.header.period_ns) / whole_.header.period_ns;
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
    for (const auto& [location, frames] : part.symbols.frames) {
      const auto [entry, is_new] = symbols.frames.try_emplace(moved(location), frames);
      if (!is_new) continue;
      for (SourceFrame& frame : entry->second) {
        frame.function = symbols.intern(part.symbols.text(frame.function));
        frame.file = symbols.intern(part.symbols.text(frame.file));
      }
    }
  }

  void add_owners(const Profile& part) {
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
      whole_.tasks[task.id] = std::move(task);
    }
    for (StackUse use : part.stack_uses) {
      use.task = shifted(use.task);
      whole_.stack_uses.push_back(use);
    }
  }

  std::vector<StackId> add_nodes(const Profile& part) {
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
    return ids;
  }

  void add_waits(const Profile& part) {
    wait_ids_.clear();
    for (const auto& [id, wait] : part.waits) {
      const auto next = static_cast<std::uint32_t>(whole_.waits.size() + 1);
      wait_ids_[id] = next;
      (whole_.waits[next] = wait).holder = shifted(wait.holder);
    }
  }

  void add_trace(const Profile& part, std::uint64_t start_ns) {
    for (TraceEvent event : part.trace) {
      event.cycles = Cycles{start_ns + part.time_ns(event.cycles)};
      event.worker = shifted(event.worker);
      // A gap on no worker has no task either, and needs one to say which process it is of.
      if (event.kind == TraceEvent::Kind::kGap) event.task = TaskId{1};
      event.task = shifted(event.task);
      event.other = shifted(event.other);
      event.wait = wait_ids_[event.wait];
      whole_.trace.push_back(event);
    }
  }

  void add_samples(const Profile& part, std::uint64_t start_ns) {
    for (Sample sample : part.samples) {
      const Round end = round_of(part, start_ns, sample.round + sample.ticks);
      sample.round = round_of(part, start_ns, sample.round);
      // A run of drops keeps its ticks, which are its count of attempts.
      if (!sample.dropped() || sample.open) sample.ticks = end - sample.round;
      sample.cycles = Cycles{start_ns + part.time_ns(sample.cycles)};
      sample.worker = shifted(sample.worker);
      sample.task = shifted(sample.task);
      sample.stack = stack_ids_[static_cast<std::size_t>(sample.stack)];
      sample.wait = wait_ids_[sample.wait];
      whole_.samples.push_back(sample);
    }
  }

  Profile& whole_;
  std::uint32_t workers_ = 0;  // Ids taken so far.
  std::uint64_t tasks_ = 0;
  std::map<std::tuple<std::string, std::string, std::int64_t>, std::uint32_t> modules_;
  std::map<std::pair<StackId, Location>, StackId> nodes_;
  // Of the part that is being added.
  std::uint32_t worker_shift_ = 0;
  std::uint64_t task_shift_ = 0;
  std::unordered_map<std::uint32_t, std::uint32_t> module_ids_;
  std::unordered_map<std::uint32_t, std::uint32_t> wait_ids_;
  std::vector<StackId> stack_ids_;
};

}  // namespace

ProcessInfo ProcessInfo::of(const Profile& profile) {
  return {.pid = profile.header.pid,
          .command = fmt::format("{}", fmt::join(profile.run.command, " ")),
          .duration_ns = profile.duration_ns(),
          .recorded_ns = profile.status.time_ns};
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
  Merged merged{.processes = place_in_time(files)};
  Profile& whole = merged.profile;
  if (files.size() == 1) {
    whole = std::move(files.front().profile);
    return merged;
  }
  const Profile& first = files.front().profile;
  whole.header = {.pid = first.header.pid, .period_ns = first.header.period_ns};
  whole.run = {.command = first.run.command, .start_unix_ns = first.run.start_unix_ns};
  whole.run.command.push_back(fmt::format("(and {} more)", files.size() - 1));
  std::size_t samples = 0;
  for (const LoadedFile& file : files) {
    const Profile& part = file.profile;
    whole.header.period_ns = std::min(whole.header.period_ns, part.header.period_ns);
    whole.run.requested_hz = std::max(whole.run.requested_hz, part.run.requested_hz);
    whole.run.start_unix_ns = std::min(whole.run.start_unix_ns, part.run.start_unix_ns);
    samples += part.samples.size();
  }
  whole.samples.reserve(samples);

  Merger merger(whole);
  for (std::size_t i = 0; i < files.size(); ++i) {
    merger.add(files[i], merged.processes[i]);
    files[i] = {};
  }
  std::ranges::stable_sort(whole.samples, {}, &Sample::cycles);
  std::ranges::stable_sort(whole.trace, {}, &TraceEvent::cycles);
  whole.status.finished = true;
  whole.status.rounds_taken = whole.status.rounds;
  whole.status.cycles = Cycles{whole.status.time_ns};
  whole.clock = {{Cycles{}, 0}, {Cycles{whole.status.time_ns + 1}, whole.status.time_ns + 1}};
  return merged;
}

}  // namespace fiberscope
