#include "signals/worker/worker_sampler.hpp"

#include <algorithm>
#include <cassert>

namespace fiberscope {

using namespace std::chrono_literals;

void WorkerSampler::sample(const Tick& tick) {
  if (std::holds_alternative<Excluded>(state_)) return;
  if (info().foreign && !sampled_.worker().is_foreign()) next_name_check_ = first_seen_;
  if (last_sample_stands_for(tick)) return;
  if (tick.missed != 0 && !std::holds_alternative<NotYetVisited>(state_)) {
    Sample missed = sampled_.sample_at(tick.first_missed());
    missed.ticks = tick.missed;
    sampled_.drop(missed, DropReason::kMissedTick);
  }
  state_ = Awake{};
  constexpr int kAttempts = 4;  // Each failure means that the worker entered or left a wait.
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (try_new_sample(tick)) return;
  }
  sampled_.drop(sampled_.sample_at(tick.round), DropReason::kResumedDuringWalk);
}

// Whether the worker's last sample also covers this tick. If not, that sample is closed on return.
bool WorkerSampler::last_sample_stands_for(const Tick& tick) {
  Sampling& sampling = sampled_.sampling();
  if (const auto* sleep = std::get_if<Sleep>(&state_)) {
    const bool lasts = sleep->lasts(sampled_, tick);
    if (lasts) sampled_.turns().extend_to(tick.round + 1);
    if (!lasts) sampling.recorder.writer().close(id(), tick.first_missed());
    return lasts;
  }
  if (const std::uint64_t pause = sampled_.slot().take_pause()) sampling.pauses.add(pause);
  auto* request = std::get_if<StackRequest>(&state_);
  return request != nullptr && request->is_pending_at(sampled_, tick);
}

bool WorkerSampler::try_new_sample(const Tick& tick) {
  assert(std::holds_alternative<Awake>(state_));
  // The clock of a thread that is on a core moves even between two readings in a row.
  const auto before = sampled_.read_cpu();
  const auto cpu_ns = sampled_.read_cpu();
  if (!cpu_ns) return true;
  const bool on_core = before != cpu_ns;
  const Sleep sleep{*cpu_ns, sampled_.open_call(), sampled_.worker().idle.ticket()};
  const auto blocked = on_core ? std::nullopt : sampled_.probe().blocked();
  const Sample sample = sampled_.sample_at(tick.round);
  if (!sleep.idle && sampled_.worker().at_safepoints_only.get()) {
    count_tick_for_safepoint(sample, blocked.has_value());
    return true;
  }
  if (blocked || sleep.idle) {
    if (!sleep.begin(sampled_, sample, blocked)) return false;
    state_ = sleep;
    return true;
  }
  StackRequest request(sample, *cpu_ns);
  const StackRequest::Outcome outcome = request.send(sampled_, on_core, sleep.call);
  if (outcome == StackRequest::Outcome::kPending) state_ = request;
  return outcome != StackRequest::Outcome::kWithdrawn;
}

void WorkerSampler::count_tick_for_safepoint(Sample sample, bool blocked) {
  const Capture capture = capture_task_only(sampled_.worker(), sampled_.sampling().labels);
  if (capture.drop != DropReason::kNone) return sampled_.drop(sample, capture.drop);
  if (capture.worker != id()) return sampled_.drop(sample, DropReason::kTaskFinished);
  if (blocked) sample.state = SampleState::kSleeping;
  sampled_.turns().follow(sample, capture, sampled_.open_call().has_value());
  ticks_.count(sample, capture);
  sampled_.worker().ticks_due.fetch_add(1);
}

void WorkerSampler::apply_settings(Round next) {
  sampled_.describe();
  if (!alive()) return;
  const Sampling& sampling = sampled_.sampling();
  if (sampling.paused || !sampling.settings.threads.contains(id(), info().name)) {
    end_interval(next);
    sampled_.stop_counting_cpu();
  } else if (std::holds_alternative<Excluded>(state_)) {
    state_ = NotYetVisited{};
  }
  // Threads are mostly named just after they start, so the checks begin close and thin out.
  const Clock::time_point now = Clock::now();
  next_name_check_ = now + std::clamp<Clock::duration>(now - first_seen_, 1ms, 500ms);
}

void WorkerSampler::notice_rename(Round next) {
  const ShortName given = sampled_.worker().name.get();
  if (!given.view().empty() && given.view() != info().name) apply_settings(next);
}

void WorkerSampler::finish(Round next) {
  const bool was_sampled = !std::holds_alternative<Excluded>(state_);
  end_interval(next);
  sampled_.finish(was_sampled);
}

// Settles all that is open, so that nothing stands for `next` or any later round.
void WorkerSampler::end_interval(Round next) {
  if (auto* request = std::get_if<StackRequest>(&state_)) request->end(sampled_);
  if (std::holds_alternative<Sleep>(state_)) {
    sampled_.sampling().recorder.writer().close(id(), next);
  }
  ticks_.record_without_frames();
  sampled_.turns().reset();
  state_ = Excluded{};
}

}  // namespace fiberscope
