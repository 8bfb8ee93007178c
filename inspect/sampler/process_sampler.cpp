// Records a live process from outside. One thread empties the perf events' rings and looks at the
// sleeping threads, about a hundred times a second. With no perf events, each such look is a round,
// and stops the running threads in turn.
#include <random>
#include <thread>

#include "../threads/ptrace_stop.hpp"
#include "../threads/thread_walker.hpp"
#include "round_ledger.hpp"
#include "task_searches.hpp"

namespace fiberscope::inspect {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A stop costs its thread about 50 microseconds, so this takes 0.5% of it.
constexpr double kMostPtraceHz = 100;
constexpr std::uint32_t kSampledStackBytes = 16 << 10;

// When to do something again, so that it takes at most a twentieth of the time.
Clock::time_point next_time(Clock::time_point began, Clock::duration least) {
  return began + std::max(least, 20 * (Clock::now() - began));
}

class ProcessRun {
 public:
  ProcessRun(LiveProcess& process, Modules& modules, SearchedProcess* searched,
             const Settings& settings, bool has_perf)
      : process_(process),
        modules_(modules),
        settings_(settings),
        period_(settings.period()),
        has_perf_(has_perf),
        recording_(modules, settings, has_perf ? RunInfo::kPerf : RunInfo::kPtrace) {
    if (searched == nullptr) return;
    searches_.emplace(*searched, recording_, settings.task_budget,
                      [this](const Stack& stack, const ParkedTask& task) {
                        learn_code_in(stack);
                        return task_of(stack, task.root_sp, task.in_doubt);
                      });
  }

  Inspection run(std::chrono::nanoseconds duration,
                 const std::function<bool()>& is_interrupted) && {
    // Each ring holds about 30 samples.
    const auto interval = has_perf_ ? std::min<Clock::duration>(10ms, 8 * period_) : period_;
    std::minstd_rand random(std::random_device{}());
    const std::clock_t cpu_before = std::clock();
    start_ = Clock::now();
    find_threads();
    for (bool is_last = false; !is_last;) {
      // At a random moment of the next interval, so that work in step with the clock cannot hide.
      const Clock::duration into = Clock::now() - start_;
      const Clock::duration jitter{static_cast<Clock::rep>(random()) % interval.count()};
      const Clock::duration next = std::min(duration, (into / interval + 1) * interval + jitter);
      while (Clock::now() - start_ < next && !is_interrupted()) {
        std::this_thread::sleep_until(std::min(start_ + next, Clock::now() + 100ms));
      }
      is_last = next == duration || is_interrupted() || process_.is_gone();
      look(is_last);
    }
    while (searches_ && recording_.status().scans == 0 && searches_->is_searching() &&
           !is_interrupted()) {
      searches_->collect(100ms);
    }
    Round end = std::max<Round>(round_at(last_look_), 1);
    for (const auto& [tid, thread] : threads_) end = std::max(end, thread->last_round + 1);
    for (const auto& [tid, thread] : threads_) finish(*thread, end);
    recording_.advance_to(end);
    Status& status = recording_.status();
    status.rounds_taken = has_perf_ ? end : std::min(end, looks_);
    status.listener_cpu_ns = static_cast<std::uint64_t>(std::clock() - cpu_before) * 1000;
    if (!holds_.empty()) {
      std::ranges::sort(holds_);
      status.pause_median_ns = holds_[holds_.size() / 2];
      status.pause_p99_ns = holds_[holds_.size() * 99 / 100];
      status.pause_max_ns = holds_.back();
    }
    return std::move(recording_).finish();
  }

 private:
  struct Thread {
    ThreadFiles files;
    WorkerInfo info;
    ThreadFiles::Times first_times;
    std::unique_ptr<PerfStacks> perf;
    std::optional<RoundLedger> ledger;  // Unless the mask leaves it out.
    ThreadFiles::Times times;
    std::optional<Sample> sleep;  // As of `times`.
    Round last_round = 0;
    WalkedThread last_walk;
  };

  [[nodiscard]] Round round_at(Clock::time_point time) const {
    return static_cast<Round>(std::max(time - start_, Clock::duration{}) / period_);
  }
  ThreadState& state_of(const Thread& thread) {
    return states_[static_cast<std::size_t>(thread.info.id)];
  }

  void find_threads() {
    const Clock::time_point began = Clock::now();
    const std::vector<pid_t> tids = process_.thread_ids();
    for (const pid_t tid : tids) {
      if (!threads_.contains(tid) && !ended_.contains(tid)) add_thread(tid, tids.size());
    }
    std::erase_if(ended_, [&](pid_t tid) { return std::ranges::count(tids, tid) == 0; });
    next_listing_ = next_time(began, 10ms);
  }

  void add_thread(pid_t tid, std::size_t count) {
    auto thread = std::make_unique<Thread>(Thread{{process_, tid}});
    const auto id = static_cast<WorkerId>(states_.size());
    const ThreadState& state = states_.emplace_back(thread->files.state());
    thread->info = {id, static_cast<std::uint32_t>(tid), state.name};
    thread->first_times = thread->times = thread->files.times().value_or(ThreadFiles::Times{});
    if (settings_.threads.contains(id, state.name)) {
      // The rings are locked in memory, and take at most about 64 MiB in all.
      const std::size_t ring =
          std::clamp(std::bit_floor((64UL << 20) / count), 64UL << 10, 512UL << 10);
      if (has_perf_)
        thread->perf = PerfStacks::open(tid, {period_, kSampledStackBytes, ring, false});
      DropReason lost = DropReason::kMissedTick;
      if (has_perf_ && thread->perf == nullptr) lost = DropReason::kNoTimer;
      if (thread->perf != nullptr && !thread->perf->sees_kernel_time()) {
        lost = DropReason::kSuspendTimeout;
      }
      thread->ledger.emplace(id, round_at(Clock::now()), std::max<Round>(round_at(start_ + 1s), 1),
                             lost, [this](const Sample& sample) { recording_.add(sample); });
      recording_.writer().add(thread->info);
    }
    threads_[tid] = std::move(thread);
  }

  void finish(Thread& thread, Round end) {
    if (!thread.ledger) return;
    thread.ledger->finish(end);
    if (const std::string name = thread.files.state().name; !name.empty()) thread.info.name = name;
    thread.info.cpu_ns = thread.times.cpu_ns - thread.first_times.cpu_ns;
    recording_.writer().add(thread.info);
  }

  // Returns whether the modules have changed.
  bool refresh_modules() {
    const Clock::time_point began = Clock::now();
    if (began < next_refresh_) return false;
    const bool changed = !process_.is_gone() && modules_.refresh();
    next_refresh_ = next_time(began, 0ms);
    last_refresh_ = began;
    if (!changed) return false;
    walker_.emplace(modules_);
    recording_.describe_modules(round_at(began));
    return true;
  }

  void learn_code_in(const Stack& stack) {
    if (&stack == std::exchange(last_learnt_, &stack)) return;
    if (std::ranges::any_of(stack.frames,
                            [&](auto frame) { return modules_.at(frame) == nullptr; })) {
      refresh_modules();
    }
  }

  TaskId task_of(const Stack& stack, std::uint64_t root_sp, bool in_doubt = false) {
    const auto owner = owner_of_stack(process_, states_, stack.root, root_sp);
    return owner ? recording_.own_task_of(static_cast<WorkerId>(*owner))
                 : recording_.task_at(root_sp, in_doubt);
  }

  Sample sample_of(Thread& thread, const Registers& registers, WalkedThread walk,
                   SampleState state) {
    Sample sample{.state = state, .unfollowed = true};
    recording_.set_stack(sample, walk.stack);
    if (walk.root_sp != 0) sample.task = task_of(walk.stack, walk.root_sp);
    if (searches_) searches_->note_running(sample.task);
    state_of(thread).registers = registers;
    state_of(thread).asleep = state == SampleState::kSleeping;
    thread.last_walk = std::move(walk);
    return sample;
  }

  void take_running(Thread& thread, const RunningStack& running) {
    WalkedThread walk = walker_->walk_running(running);
    // A library may have been loaded since the last look.
    if ((walker_->take_unknown_code() || walk.stack.root == Root::kLikely) && refresh_modules()) {
      walk = walker_->walk_running(running);
    }
    thread.last_round = round_at(Clock::now());
    thread.ledger->saw(
        round_at(running.time), thread.last_round,
        sample_of(thread, running.registers, std::move(walk), SampleState::kRunning));
  }

  void stop_thread(pid_t tid, Thread& thread) {
    const PtraceStop stop =
        stop_and_copy(process_, tid, thread.files,
                      [&](const RunningStack& running) { take_running(thread, running); });
    // An exiting thread refuses too, and a debugger that comes later must not cost the recording.
    if (stop.outcome == PtraceStop::kRefused && holds_.empty() && looks_ <= 1 &&
        !process_.is_gone()) {
      throw UserError(explain_refusal(process_.identity().pid, thread.files));
    }
    if (stop.outcome == PtraceStop::kTaken)
      holds_.push_back(static_cast<std::uint64_t>(stop.held.count()));
  }

  // Returns whether the thread is still there.
  bool look_at(pid_t tid, Thread& thread, bool is_last) {
    const Round round = round_at(last_look_);
    // The totals are read first, so that they never count a sample that is still in the ring.
    const auto times = thread.files.times();
    if (thread.perf != nullptr) {
      thread.perf->drain([&](const RunningStack& running) { take_running(thread, running); });
    }
    if (!times) return false;
    const bool has_totals = times->timeslices != 0;
    if (std::exchange(thread.times, *times) != *times || !has_totals) thread.sleep.reset();
    Registers registers;
    const auto doing = thread.sleep ? ThreadFiles::Doing::kAsleep : thread.files.doing(registers);
    if (doing == ThreadFiles::Doing::kGone) return false;
    if (doing == ThreadFiles::Doing::kRunning) state_of(thread).asleep = false;
    if (doing == ThreadFiles::Doing::kAsleep && !thread.sleep) {
      if (auto walk = walker_->walk_asleep(thread.files, *times, registers)) {
        thread.sleep = sample_of(thread, registers, std::move(*walk), SampleState::kSleeping);
      }
    }
    if (!thread.ledger) return true;
    if (thread.sleep)
      thread.sleep->wait = recording_.wait_id(pthread_wait_of(modules_, state_of(thread), states_));
    if (!has_perf_ && !is_last) {
      if (thread.sleep) thread.ledger->saw(round, round, *thread.sleep);
      if (doing == ThreadFiles::Doing::kRunning) stop_thread(tid, thread);
    }
    const auto rounds = [&](std::uint64_t ns) {
      return ns / static_cast<std::uint64_t>(period_.count());
    };
    thread.ledger->settle(round,
                          {rounds(times->cpu_ns - thread.first_times.cpu_ns),
                           rounds(times->queued_ns - thread.first_times.queued_ns)},
                          thread.sleep ? &*thread.sleep : nullptr);
    return true;
  }

  void look(bool is_last) {
    last_look_ = Clock::now();
    ++looks_;
    const Round round = round_at(last_look_);
    recording_.advance_to(round);
    if (walker_->take_unknown_code() || last_look_ - last_refresh_ > 1s) refresh_modules();
    if (last_look_ >= next_listing_) find_threads();
    for (auto entry = threads_.begin(); entry != threads_.end();) {
      auto& [tid, thread] = *entry;
      if (look_at(tid, *thread, is_last)) {
        ++entry;
        continue;
      }
      thread->info.exited = true;
      finish(*thread, 0);
      state_of(*thread) = {.asleep = true};
      ended_.insert(tid);
      entry = threads_.erase(entry);
    }
    if (!searches_) return;
    last_learnt_ = nullptr;
    searches_->collect();
    if (!searches_->is_due() || (is_last && recording_.status().scans != 0)) return;
    std::vector<ThreadState> states;
    std::vector<WalkedThread> walks;
    for (const auto& [tid, thread] : threads_) {
      states.push_back(state_of(*thread));
      walks.push_back(thread->last_walk);
    }
    searches_->begin(round, std::move(states), std::move(walks));
  }

  LiveProcess& process_;
  Modules& modules_;
  const Settings& settings_;
  Clock::duration period_;
  bool has_perf_;
  OutsideRecording recording_;
  std::optional<ThreadWalker> walker_{modules_};
  std::vector<ThreadState> states_;  // By worker id.
  std::map<pid_t, std::unique_ptr<Thread>, std::greater<>> threads_;
  std::set<pid_t> ended_;  // Those that /proc still lists.
  std::vector<std::uint64_t> holds_;
  std::uint64_t looks_ = 0;
  const Stack* last_learnt_ = nullptr;
  Clock::time_point start_;
  Clock::time_point last_look_;
  Clock::time_point next_listing_;
  Clock::time_point last_refresh_ = Clock::now();
  Clock::time_point next_refresh_;
  std::optional<TaskSearches> searches_;
};

}  // namespace

struct ProcessSampler::State {
  explicit State(pid_t pid) : process(pid) {}

  LiveProcess process;
  Modules modules{process};
  std::optional<SearchedProcess> searched;
};

ProcessSampler::ProcessSampler(pid_t pid) {
  allow_many_open_files();
  state_ = std::make_shared<State>(pid);
}

ProcessSampler::~ProcessSampler() = default;

bool ProcessSampler::is_gone() const { return state_->process.is_gone(); }

Inspection ProcessSampler::record(const Settings& settings, std::chrono::nanoseconds duration,
                                  const std::function<bool()>& is_interrupted) {
  LiveProcess& process = state_->process;
  if (settings.all_tasks && !state_->searched) state_->searched.emplace(process.identity().pid);
  state_->modules.refresh();
  const bool has_perf = std::ranges::any_of(process.thread_ids(), [](pid_t tid) {
    return PerfStacks::open(tid, {1s, kSampledStackBytes, 64 << 10, true}) != nullptr;
  });
  Settings heeded = settings;
  if (!has_perf) heeded.rate_hz = std::min(heeded.rate_hz, kMostPtraceHz);
  Inspection inspection =
      ProcessRun(process, state_->modules, settings.all_tasks ? &*state_->searched : nullptr,
                 heeded, has_perf)
          .run(duration, is_interrupted);
  if (process.is_gone()) {
    inspection.notes.emplace_back(
        "the recording ends where the process exited, or became another program");
  }
  inspection.open_files = state_;
  return inspection;
}

}  // namespace fiberscope::inspect
