#include "signals/run.hpp"

#include <unistd.h>

#include <utility>

#include "collector/routine_list.hpp"
#include "scheduler_hooks/adapters/copying_switches.hpp"
#include "signals/handler.hpp"
#include "signals/worker/user_mode_trigger.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// The most that a killed program loses.
constexpr auto kFlushInterval = 100ms;
// A thread's event ring holds this long of the fastest switching.
constexpr auto kDrainInterval = 2ms;

std::uint64_t count_ns(Clock::duration duration) {
  return static_cast<std::uint64_t>(duration.count());
}

std::optional<std::uint64_t> own_cpu_ns() { return read_cpu_ns(CLOCK_THREAD_CPUTIME_ID); }

// duration::max() if either reading is missing.
Clock::duration cpu_time_since(std::optional<std::uint64_t> before_ns) {
  const auto now_ns = before_ns ? own_cpu_ns() : std::nullopt;
  return before_ns && now_ns ? time_between(*before_ns, *now_ns) : Clock::duration::max();
}

RunInfo info_for(const Settings& settings) {
  RunInfo run;
  const std::string words = read_small_file("/proc/self/cmdline");
  for (std::size_t at = 0; at < words.size(); at += run.command.back().size() + 1) {
    run.command.emplace_back(words.c_str() + at);
  }
  run.start_unix_ns = count_ns(std::chrono::system_clock::now().time_since_epoch());
  run.requested_hz = settings.rate_hz;
  run.all_tasks = settings.all_tasks;
  run.trace = settings.trace;
  run.stall_ns = settings.stall_ns;
  run.capture = settings.capture_timer ? "timer" : settings.capture_inline ? "inline" : "suspend";
  run.order = settings.shuffle ? "shuffle" : "reverse";
  run.max_depth = settings.max_depth;
  return run;
}

std::string_view clock_name(const CycleClock& clock) {
  return clock.uses_counter() ? "cycles" : "monotonic";
}

}  // namespace

Run::Run(const Settings& settings, Sink& sink, const Listener& listener, std::size_t recording_slot,
         SampleObserver* observer)
    : settings_(settings),
      sink_(sink),
      observer_(observer),
      info_(info_for(settings)),
      writer_(sink,
              {.pid = static_cast<std::uint32_t>(getpid()),
               .run = settings.run,
               .period_ns = count_ns(settings.period())},
              sink.evicts_old_data() ? UINT64_MAX : settings.limit_bytes,
              [this] { return status(); }),
      sampling_{settings, recorder_, clock_, pauses_, recording_slot, start_} {
  if (settings.all_tasks) tasks_.emplace(sampling_, start_, listener.started());
  if (observer != nullptr) recorder_.set_tap(std::bind_front(&Run::show, this));
  constructed_ = true;
  describe();
  if (settings.first_flush == 0ms) flush();
}

// Suspend each worker in reverse round-robin, then walk the parked tasks. Each of them gets one
// sample for the tick from Recorder::record(): a stack, or else the reason why it was dropped.
void Run::take_round(bool last) {
  const Tick tick = begin_round();
  const Clock::time_point began = Clock::now();
  const auto cpu_before = schedule_.last_round_was_long() ? own_cpu_ns() : std::nullopt;
  bool has_moved = workers_.suspend_each_in_reverse(tick);
  schedule_.rest_after(began, Clock::now(), cpu_time_since(cpu_before));

  if (tasks_) {
    // However long the last round takes, it describes the moment at which it began.
    const Cycles stamp = clock_.now();
    if (last) end_ = clock_.read_both();
    has_moved |= tasks_->walk_parked_tasks(tick, stamp, last);
  }
  doze_if_quiet(tick, has_moved);
}

// Waking up is nearly all that a round costs while nothing moves. So the listener skips more ticks
// the longer that lasts. A thread that wakes meanwhile is sampled by its CPU timer.
void Run::doze_if_quiet(const Tick& tick, bool has_moved) {
  // The end of a sleep can be misplaced by one doze, and so by at most 3% of its length.
  constexpr int kQuietPerDoze = 32;
  constexpr Clock::duration kLongestDoze = 40ms;
  // Half of the time that one look may stand for.
  constexpr Clock::duration kDozeWithTimers = 5ms;
  if (has_moved) last_movement_ = tick.time;
  if (!has_moved) schedule_.count_as_taken(tick.missed);
  Clock::duration doze = std::min(kLongestDoze, (tick.time - last_movement_) / kQuietPerDoze);
  if (settings_.capture_timer) doze = std::max(doze, kDozeWithTimers);
  if (settings_.stall_ns != 0) doze = std::min<Clock::duration>(doze, 1ns * settings_.stall_ns / 8);
  if (doze < 2 * settings_.period()) return;
  workers_.leave_to_timers(tick);
  // Drawn anew each time, so that nothing can keep in step with it.
  const auto spread =
      std::uniform_int_distribution<Clock::rep>(0, doze.count() / 2)(sampling_.random);
  schedule_.doze_until(tick.time + doze * 3 / 4 + Clock::duration(spread));
}

void Run::catch_up() {
  if (!sampling_.paused && Clock::now() >= schedule_.due()) take_round(false);
}

Clock::time_point Run::work() {
  const Clock::time_point now = Clock::now();
  // Before the tick, so that a safepoint takes only the ticks that came before it.
  recorder_.check_literals();
  if (EventDrain::drain() || settings_.trace || settings_.spawn_stacks) last_event_ = now;
  if (workers_.has_changed()) schedule_.doze_until({});
  if (!sampling_.paused && Clock::now() >= schedule_.wake_at()) take_round(false);
  if (observer_ != nullptr) observer_->collect(std::bind_front(&Writer::retract, &writer_));
  if (now >= next_flush_) flush();
  if (flushed_) cut_if_due();
  if (sampling_.paused) return next_flush_;
  const bool expects_events = now - last_event_ < kFlushInterval;
  return std::min(
      {schedule_.wake_at(), next_flush_, expects_events ? now + kDrainInterval : next_flush_});
}

void Run::flush(bool finished) {
  EventDrain::drain();
  skip_paused_rounds();
  describe_routines();
  writer_.flush(finished);
  flushed_ = true;
  next_flush_ = Clock::now() + kFlushInterval;
}

void Run::flush_for_snapshot(bool finished) {
  catch_up();
  EventDrain::drain();
  workers_.record_waiting_ticks(1s);
  flush(finished);
}

void Run::cut_if_due() {
  const Sink::Cut due = sink_.due_cut(writer_.unflushed_bytes());
  if (due == Sink::Cut::kNone) return;
  EventDrain::drain();
  skip_paused_rounds();
  if (due == Sink::Cut::kFile) workers_.record_waiting_ticks();
  writer_.flush(due == Sink::Cut::kFile);
  recorder_.forget();
  sink_.cut(due);
}

void Run::apply_settings() {
  last_movement_ = Clock::now();
  schedule_.doze_until({});
  events_.apply_settings(sampling_.paused);
  workers_.apply_settings(schedule_.rounds());
  describe();
}

void Run::set_paused(bool paused) {
  if (paused == sampling_.paused) return;
  catch_up();
  if (paused) workers_.await_answers();
  sampling_.resumed_at = Clock::now();
  skip_paused_rounds();
  sampling_.paused = paused;
  apply_settings();
  if (paused && tasks_) tasks_->close_all();
  // The statuses tell where each pause lies.
  flush();
}

void Run::skip_paused_rounds() {
  if (!sampling_.paused) return;
  schedule_.skip_to(Clock::now());
  writer_.advance_to(schedule_.rounds());
}

bool Run::take_stall() {
  if (!std::exchange(sampling_.stalled, false)) return false;
  workers_.record_waiting_ticks();
  flush(true);
  return true;
}

void Run::give_up(int error) noexcept try {
  writer_.note_failure(error);
} catch (const std::bad_alloc&) {
  return;
}

void Run::finish() {
  sampling_.is_ending = true;
  events_.finish();
  skip_paused_rounds();
  // A run this short is a request for one moment.
  const bool is_one_moment = tasks_ && schedule_.rounds() == 0 && Clock::now() - start_ < 10ms;
  if (!sampling_.paused && (is_one_moment || Clock::now() >= schedule_.due())) {
    take_round(true);
  } else if (!sampling_.paused && tasks_) {
    const Cycles stamp = clock_.now();
    end_ = clock_.read_both();
    tasks_->look_one_last_time(stamp, end_->time);
  }
  if (!end_) end_ = clock_.read_both();
  workers_.finish(schedule_.rounds());
  if (observer_ != nullptr) observer_->finish(std::bind_front(&Writer::retract, &writer_));
  describe_routines();
  if (flushed_ || task_table.fibers_created() != fibers_before_) writer_.flush(true);
}

void Run::show(const Sample& sample, const Capture& capture, std::span<const Frame> frames) {
  observer_->offer([&] {
    const WorkerSampler* sampler = sample.worker ? workers_.find(*sample.worker) : nullptr;
    ShownSample shown = to_shown_sample(sampling_, sample, capture, frames,
                                        sampler != nullptr ? &sampler->info() : nullptr);
    const auto cycles = static_cast<double>(static_cast<std::uint64_t>(sample.cycles) -
                                            static_cast<std::uint64_t>(first_.cycles));
    shown.time_ns = static_cast<std::uint64_t>(cycles / clock_.cycles_per_ns());
    return shown;
  });
}

void Run::describe() {
  info_.threads = settings_.threads.text();
  info_.clock = clock_name(clock_);
  if (settings_.alloc_interval != 0) info_.alloc_interval = settings_.alloc_interval;
  writer_.add(info_);
}

void Run::describe_routines() {
  for (const SwitchRoutine& routine : routine_list::added_since(routines_described_)) {
    writer_.add(routine);
  }
}

Tick Run::begin_round() {
  const Tick tick = schedule_.take(clock_.read_both().time);
  if (info_.clock != clock_name(clock_)) apply_settings();
  writer_.advance_to(tick.round + 1);
  sampling_.latest_round = tick.round;
  sampling_.handler_is_ours = handler::restore_if_reset();
  recorder_.follow_modules(tick.round, tick.time);
  return tick;
}

Status Run::status() {
  const CycleClock::Reading now = end_ ? *end_ : clock_.read_both();
  Status status{.cycles = now.cycles, .time_ns = count_ns(now.time - start_)};
  if (!constructed_) return status;
  const auto in_ns = [&](std::uint64_t cycles) {
    return static_cast<std::uint64_t>(static_cast<double>(cycles) / clock_.cycles_per_ns());
  };
  status.rounds_taken = schedule_.rounds_taken();
  status.rounds_paused = schedule_.rounds_skipped();
  status.paused = sampling_.paused;
  status.parked_unlisted = any_copying_task.get();
  status.timer_only = UserModeTrigger::is_refused() && !settings_.capture_timer;
  status.states_guessed = sampling_.has_guessed_states;
  status.sleeps_without_stacks = sampling_.has_sleeps_without_stacks;
  events_.add_losses_to(status);
  status.missed_callbacks = observer_ != nullptr ? observer_->missed() : 0;
  status.fibers = task_table.fibers_created();
  status.listener_cpu_ns = own_cpu_ns().value_or(0);
  status.memory_bytes = memory_bytes();
  status.pause_median_ns = in_ns(pauses_.quantile(0.5));
  status.pause_p99_ns = in_ns(pauses_.quantile(0.99));
  status.pause_max_ns = in_ns(pauses_.max());
  return status;
}

// The large structures, added up. It leaves out the threads' stacks and the adapters' index.
std::size_t Run::memory_bytes() const {
  return task_table.size() * sizeof(Task) + (tasks_ ? tasks_->memory_bytes() : 0) +
         recorder_.memory_bytes() + writer_.memory_bytes();
}

}  // namespace fiberscope
