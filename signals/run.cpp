#include "signals/run.hpp"

#include <unistd.h>

#include "signals/handler.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

constexpr auto kFlushInterval = 100ms;
constexpr auto kDrainInterval = 2ms;

std::uint64_t count_ns(Clock::duration duration) {
  return static_cast<std::uint64_t>(duration.count());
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
  run.capture = settings.capture_inline ? "inline" : "suspend";
  run.order = settings.shuffle ? "shuffle" : "reverse";
  run.max_depth = settings.max_depth;
  return run;
}

std::string_view clock_name(const CycleClock& clock) {
  return clock.uses_counter() ? "cycles" : "monotonic";
}

}  // namespace

Run::Run(const Settings& settings, Sink& sink, const Listener& listener, std::size_t seat)
    : settings_(settings),
      info_(info_for(settings)),
      writer_(sink,
              {.pid = static_cast<std::uint32_t>(getpid()),
               .run = settings.run,
               .period_ns = count_ns(settings.period())},
              settings.limit_bytes, [this] { return status(); }),
      sampling_{settings, recorder_, clock_, pauses_, listener.has_own_descriptors(), seat} {
  if (settings.all_tasks) tasks_.emplace(sampling_, start_, listener.started());
  if (settings.trace || settings.spawn_stacks) events_.emplace(sampling_);
  constructed_ = true;
  describe();
  if (settings.first_flush == 0ms) flush();
}

Clock::time_point Run::do_duties() {
  const Clock::time_point now = Clock::now();
  if (now >= schedule_.due()) tick(false);
  if (events_) events_->drain();
  if (now >= next_flush_) flush();
  return std::min({schedule_.due(), next_flush_, events_ ? now + kDrainInterval : next_flush_});
}

void Run::flush() {
  writer_.flush();
  flushed_ = true;
  next_flush_ = Clock::now() + kFlushInterval;
}

void Run::mask_changed() {
  workers_.reconsider(schedule_.rounds());
  describe();
}

void Run::finish() {
  if (events_) events_->finish();
  // A last round leaves no task to an estimate, and owns up to ticks that were missed at the end.
  if (tasks_ || Clock::now() >= schedule_.due()) tick(true);
  if (!end_) end_ = clock_.read_both();
  workers_.finish(schedule_.rounds());
  if (flushed_ || task_table.fibers_created() != fibers_before_) writer_.flush(true);
}

void Run::describe() {
  info_.threads = settings_.threads.text();
  info_.clock = clock_name(clock_);
  writer_.add(info_);
}

void Run::tick(bool last) {
  const Tick tick = schedule_.take(clock_.read_both().time);
  if (info_.clock != clock_name(clock_)) describe();
  writer_.advance_to(tick.round + 1);
  sampling_.handler_is_ours = handler::restore_if_reset();
  recorder_.follow_modules(tick);
  const handler::RevocableScope revocable;
  const Clock::time_point began = Clock::now();
  workers_.take(tick);
  const Clock::time_point ended = Clock::now();
  schedule_.rest_after(ended, ended - began);
  if (!tasks_) return;
  // However long the last round takes, it describes the moment at which it began.
  const Cycles stamp = clock_.now();
  if (last) end_ = clock_.read_both();
  tasks_->take(tick, stamp, last);
}

Status Run::status() {
  const CycleClock::Reading now = end_ ? *end_ : clock_.read_both();
  Status status{.cycles = now.cycles, .time_ns = count_ns(now.time - start_)};
  if (!constructed_) return status;
  const auto in_ns = [&](std::uint64_t cycles) {
    return static_cast<std::uint64_t>(static_cast<double>(cycles) / clock_.cycles_per_ns());
  };
  status.rounds_taken = schedule_.rounds_taken();
  status.lost_events = events_ ? events_->lost() : 0;
  status.fibers = task_table.fibers_created();
  status.listener_cpu_ns = read_cpu_ns(CLOCK_THREAD_CPUTIME_ID).value_or(0);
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
