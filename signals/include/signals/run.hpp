// One recording in progress: its clock, its rounds and its writer. Runs on the listener.
//
// To read the sampler, begin at Run::take_round().
#pragma once

#include "collector/event_drain.hpp"
#include "signals/listener.hpp"
#include "signals/sample_observer.hpp"
#include "signals/task_round.hpp"
#include "signals/worker_round.hpp"

namespace fiberscope {

class Run {
 public:
  // `settings` may change its mask or its allocation interval later, if apply_settings() is called.
  // No two runs share a recording slot. Throws UserError.
  Run(const Settings& settings, Sink& sink, const Listener& listener, std::size_t recording_slot,
      SampleObserver* observer = nullptr);

  // Returns when to call it again.
  Clock::time_point work();
  void flush(bool finished = false);
  // The same, with the ticks of workers that have long been on their way to a safepoint.
  void flush_for_snapshot(bool finished);
  // Throws UserError, with nothing changed, if allocations are wanted and cannot be had.
  void apply_settings();
  void set_paused(bool paused);
  // Whether a turn has outlasted Settings::stall_ns since the last call. If so, all is flushed.
  bool take_stall();
  void finish();
  // In place of finish(): notes in the file why it ends. `error` is an errno value.
  void give_up(int error) noexcept;

 private:
  void describe();
  void describe_routines();
  void take_round(bool last);
  Tick begin_round();
  void doze_if_quiet(const Tick& tick, bool has_moved);
  void catch_up();
  void skip_paused_rounds();
  void cut_if_due();
  void show(const Sample& sample, const Capture& capture, std::span<const Frame> frames);
  Status status();
  [[nodiscard]] std::size_t memory_bytes() const;

  const Settings& settings_;
  Sink& sink_;
  SampleObserver* observer_;
  RunInfo info_;
  CycleClock clock_;
  CycleClock::Reading first_ = clock_.read_both();
  Clock::time_point start_ = first_.time;
  std::optional<CycleClock::Reading> end_;
  bool constructed_ = false;  // The writer asks for a status before all that follows it exists.
  bool flushed_ = false;
  std::size_t routines_described_ = 0;
  Clock::time_point next_flush_ = start_ + settings_.first_flush;
  std::uint64_t fibers_before_ = task_table.fibers_created();
  TickSchedule schedule_{start_, settings_.period(), static_cast<std::uint64_t>(clock_.now())};
  PauseHistogram pauses_;
  Writer writer_;
  Recorder recorder_{writer_};
  Sampling sampling_;
  WorkerRound workers_{sampling_};
  std::optional<TaskRound> tasks_;
  EventDrain events_{settings_, sampling_.recording_slot, recorder_, clock_, workers_};
  Clock::time_point last_event_;
  Clock::time_point last_movement_ = start_;
};

}  // namespace fiberscope
