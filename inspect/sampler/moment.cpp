// Every thread and task of a process or a core file, as a recording of one round.
#include "../parked/registry.hpp"
#include "../target/core_file.hpp"
#include "../threads/thread_walker.hpp"
#include "outside_recording.hpp"

namespace fiberscope::inspect {
namespace {

template <typename SomeTarget>
struct Opened {
  template <typename... Arguments>
  explicit Opened(const Arguments&... arguments) : target(arguments...) {}

  SomeTarget target;
  Modules modules{target};
};

Settings moment_settings() { return {.all_tasks = true, .limit_bytes = UINT64_MAX}; }

class MomentWriter {
 public:
  MomentWriter(const Modules& modules, const Moment& moment, OutsideRecording& recording,
               std::function<bool(std::size_t thread)> still_sleeps)
      : modules_(modules),
        moment_(moment),
        recording_(recording),
        still_sleeps_(std::move(still_sleeps)) {}

  void write(std::optional<pid_t> crashed) {
    recording_.advance_to(1);
    recording_.status().rounds_taken = 1;
    running_.resize(moment_.threads.size());
    read_pthread_waits();
    if (const auto registry = read_registry(modules_, moment_.is_running)) {
      write_registered(*registry);
    } else {
      write_found();
    }
    for (std::size_t index = 0; index < moment_.threads.size(); ++index) {
      write_thread(index, moment_.threads[index].tid == crashed);
    }
  }

 private:
  static WorkerId worker_of(std::size_t thread) { return static_cast<WorkerId>(thread); }

  TaskId task_of(Root root, std::uint64_t root_sp, bool in_doubt = false) {
    const auto owner = owner_of_stack(modules_.target(), moment_.threads, root, root_sp);
    return owner ? recording_.own_task_of(worker_of(*owner))
                 : recording_.task_at(root_sp, in_doubt);
  }

  // A thread that has slept from before all owners were read until after has given up no mutex, so
  // a cycle among such threads is real.
  void read_pthread_waits() {
    for (const ThreadState& thread : moment_.threads) {
      pthread_waits_.push_back(pthread_wait_of(modules_, thread, moment_.threads));
    }
    for (std::size_t index = 0; index < moment_.threads.size(); ++index) {
      if (pthread_waits_[index].owner && !still_sleeps_(index)) pthread_waits_[index].owner.reset();
    }
  }

  // With only the stack set.
  Sample sample_on(const StackSet& stacks, StackSet::Index index) {
    const auto [known, is_new] = on_stack_.try_emplace(index);
    if (is_new) recording_.set_stack(known->second, stacks[index]);
    return known->second;
  }

  void write_found() {
    CodeKnowledge code(modules_);
    const ParkedTasks found = find_parked_tasks(code, moment_, [] { return false; });
    recording_.status().scans = 1;
    recording_.describe_routines(found);
    for (const ParkedTask& task : found.tasks) {
      Sample sample = task.has_moved ? Sample{.drop = DropReason::kResumedDuringWalk}
                                     : sample_on(found.stacks, task.stack);
      sample.task = task_of(found.stacks[task.stack].root, task.root_sp, task.in_doubt);
      sample.state = SampleState::kParked;
      sample.in_doubt = task.in_doubt;
      WaitInfo wait{.object = task.wait.object, .found = task.wait.found};
      if (task.wait.holder) {
        const auto [root, root_sp] = found.root_of_holder(*task.wait.holder);
        wait.holder = task_of(root, root_sp);
      }
      sample.wait = recording_.wait_id(wait);
      recording_.add(sample);
    }
  }

  [[nodiscard]] std::optional<std::size_t> thread_on(const RegisteredTask& task) const {
    for (std::size_t index = 0; index < moment_.threads.size(); ++index) {
      const auto& registers = moment_.threads[index].registers;
      // A stack that has overflowed holds the root, but no longer the stack pointer.
      if (registers && (task.stack_range.contains(registers->sp) ||
                        task.stack_range.contains(moment_.walks[index].root_sp - 1))) {
        return index;
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<WorkerId> owner_of(const RegisteredTask& task) const {
    const auto owns = [&](const ThreadState& thread) {
      // The first thread's anchor is among the arguments, above the stack that it is said to have.
      const AddressRange mapping = modules_.target().mapping_at(thread.anchor);
      return task.stack_range.contains(thread.anchor) ||
             (thread.anchor == modules_.target().identity().aux(AT_RANDOM) &&
              mapping.contains(task.stack_range.high - 1));
    };
    const auto owner = std::ranges::find_if(moment_.threads, owns);
    if (!task.info.is_thread || owner == moment_.threads.end()) return std::nullopt;
    return worker_of(static_cast<std::size_t>(owner - moment_.threads.begin()));
  }

  void write_registered(const Registry& registry) {
    recording_.status().from_registry = true;
    TaskId highest{};
    for (const RegisteredTask& task : registry.tasks) {
      const TaskInfo& info = task.info;
      highest = std::max({highest, info.id, task.wait.holder});
      recording_.status().fibers += info.is_thread ? 0 : 1;
      recording_.writer().add_task(info.id, info.pointer, info.name, owner_of(task), info.is_thread,
                                   info.parent);
      // A thread's stack may hold those of its fibers, and a live task may have parked by now.
      if (const auto thread = thread_on(task)) {
        const RegisteredTask*& running = running_[*thread];
        const auto rank = [](const RegisteredTask& one) {
          return std::pair(!one.info.is_thread, one.state == SampleState::kRunning);
        };
        if (running == nullptr || rank(task) > rank(*running)) running = &task;
      }
    }
    recording_.reserve_ids(highest);
    for (const RegisteredTask& task : registry.tasks) {
      if (std::ranges::count(running_, &task) != 0) continue;
      Sample sample = task.stack ? sample_on(registry.stacks, *task.stack)
                                 : Sample{.end = StackEnd::kNoContext};
      sample.task = task.info.id;
      sample.state = task.state;
      sample.rested_ms = task.rested_ms;
      sample.in_doubt = task.in_doubt;
      recording_.status().were_switching |= task.has_moved;
      if (task.has_moved) {
        sample = {.task = sample.task, .state = task.state, .drop = DropReason::kResumedDuringWalk};
      } else {
        sample.wait = recording_.wait_id(task.wait);
      }
      recording_.add(sample);
    }
    for (const RegisteredTask* task : running_) {
      running_ids_.push_back(task != nullptr ? task->info.id : TaskId{});
    }
  }

  void write_thread(std::size_t index, bool has_crashed) {
    const ThreadState& thread = moment_.threads[index];
    const WalkedThread& walk = moment_.walks[index];
    recording_.writer().add(
        WorkerInfo{worker_of(index), static_cast<std::uint32_t>(thread.tid), thread.name});
    Sample sample{.worker = worker_of(index),
                  .state = thread.asleep ? SampleState::kSleeping : SampleState::kRunning,
                  .crashed = has_crashed};
    if (index < running_ids_.size()) sample.task = running_ids_[index];
    if (!thread.registers) {
      sample.drop = DropReason::kSuspendTimeout;
    } else {
      recording_.set_stack(sample, walk.stack);
      if (sample.task == TaskId{} && walk.root_sp != 0) {
        sample.task = task_of(walk.stack.root, walk.root_sp);
      }
      sample.unfollowed = sample.task == TaskId{};
      sample.wait = recording_.wait_id(pthread_waits_[index]);
    }
    recording_.add(sample);
  }

  const Modules& modules_;
  const Moment& moment_;
  OutsideRecording& recording_;
  std::function<bool(std::size_t thread)> still_sleeps_;
  std::vector<WaitInfo> pthread_waits_;
  std::unordered_map<StackSet::Index, Sample> on_stack_;
  std::vector<const RegisteredTask*> running_;  // By thread, while the registry is written.
  std::vector<TaskId> running_ids_;
};

}  // namespace

Inspection inspect_core(const std::string& path, const CoreOptions& options) {
  allow_many_open_files();
  const auto opened = std::make_shared<Opened<CoreFile>>(path, options.program, options.sysroot);
  const CoreFile& core = opened->target;
  const std::vector<ThreadState> threads = core.threads(opened->modules.reader());
  std::vector<WalkedThread> walks;
  StackWalker walker(opened->modules);
  for (const ThreadState& thread : threads) {
    WalkedThread& walk = walks.emplace_back();
    walk.root_sp = walker.walk(*thread.registers, walk.stack);
  }
  OutsideRecording recording(opened->modules, moment_settings(), RunInfo::kCore,
                             core.written_unix_ns());
  recording.status().unread_bytes = core.missing_bytes();
  const Moment moment{threads, walks, false, core.missing_bytes() != 0};
  MomentWriter(opened->modules, moment, recording, [](std::size_t) {
    return true;
  }).write(core.crashed_thread());
  Inspection inspection = std::move(recording).finish(core.fatal_signal());
  inspection.open_files = opened;
  return inspection;
}

Inspection inspect_process(pid_t pid) {
  allow_many_open_files();
  const auto opened = std::make_shared<Opened<LiveProcess>>(pid);
  const LiveProcess& process = opened->target;
  const AllThreads all = walk_all_threads(process, opened->modules);
  OutsideRecording recording(opened->modules, moment_settings(), RunInfo::kMoment);
  recording.status().pause_max_ns = static_cast<std::uint64_t>(all.longest_hold.count());
  const Moment moment{all.threads, all.walks,
                      !std::ranges::all_of(all.threads, &ThreadState::asleep)};
  const auto still_sleeps = [&](std::size_t index) {
    const ThreadFiles files(process, all.threads[index].tid);
    Registers ignored;
    return files.doing(ignored) == ThreadFiles::Doing::kAsleep && files.times() == all.times[index];
  };
  MomentWriter(opened->modules, moment, recording, still_sleeps).write(std::nullopt);
  Status& status = recording.status();
  if (moment.is_running && !status.were_switching && status.fibers != 0 && !status.from_registry) {
    // So many may have moved that none of those was found.
    const auto root_of = [](const WalkedThread& walk) { return walk.root_sp; };
    status.were_switching = !std::ranges::equal(
        all.walks, walk_all_threads(process, opened->modules).walks, {}, root_of, root_of);
  }
  process.check_not_gone();
  Inspection inspection = std::move(recording).finish();
  if (!all.refusal.empty()) {
    inspection.notes.push_back("running threads have no stacks: " + all.refusal);
  } else if (!std::ranges::all_of(all.threads,
                                  [](const auto& one) { return one.registers.has_value(); })) {
    inspection.notes.emplace_back(
        "a thread that stayed in the kernel, or got no core, has no stack. For the first kind, "
        "allow perf events in the kernel (kernel.perf_event_paranoid=1, or CAP_PERFMON)");
  }
  inspection.open_files = opened;
  return inspection;
}

}  // namespace fiberscope::inspect
