#include "signals/worker_lane.hpp"

#include <utility>

#include "signals/handler.hpp"
#include "signals/pending_signal.hpp"
#include "signals/shared_code_map.hpp"
#include "signals/unfollowed.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kLongestTrustedCallNs = 10'000'000;
constexpr auto kLongestPending = 2s;

}  // namespace

WorkerLane::WorkerLane(Sampling& sampling, Worker& worker, WorkerId id, SuspendSlot& slot)
    : sampling_(sampling),
      worker_(worker),
      slot_(slot),
      probe_(worker.tid.get(), sampling.own_descriptors),
      info_{id, static_cast<std::uint32_t>(worker.tid.get()), {}, 0, false},
      cpu_clock_(worker.cpu_clock.get()) {}

void WorkerLane::reconsider(Round next) {
  std::string name(worker_.name.get().view());
  if (name.empty()) name = probe_.name().value_or(info_.name);
  info_.exited |= !read_cpu_ns(cpu_clock_);
  if (!alive()) return;
  const bool renamed = std::exchange(info_.name, name) != name;
  const bool foreign = worker_.is_foreign();
  const bool joined = std::exchange(info_.foreign, foreign) != foreign;
  const bool was_selected = std::exchange(
      selected_, !sampling_.paused && sampling_.settings.threads.contains(info_.id, name));
  if (was_selected && !selected_) leave_off(next);
  if (renamed || joined || next_name_check_ == Clock::time_point{})
    sampling_.recorder.writer().add(info_);
  // Threads are mostly named just after they start.
  const Clock::time_point now = Clock::now();
  next_name_check_ = now + std::clamp<Clock::duration>(now - first_seen_, 1ms, 500ms);
}

void WorkerLane::notice_rename(Round next) {
  const ShortName given = worker_.name.get();
  if (!given.view().empty() && given.view() != info_.name) reconsider(next);
}

void WorkerLane::finish(Round next) {
  if (selected_ && alive()) read_cpu();
  if (alive() && !worker_.is_foreign()) info_.foreign = false;
  leave_off(next);
  if (info_.exited) reclaim_worker(worker_, info_.id);
  info_.exited = !alive();
  sampling_.recorder.writer().add(info_);
}

void WorkerLane::leave_off(Round next) {
  if (request_ && !collect_answer()) {
    // A handler that is walking at this moment finishes into a slot that clear() will empty.
    std::ignore = slot_.cancel();
    drop(request_->sample, alive() ? DropReason::kSuspendTimeout : DropReason::kTaskFinished);
    request_.reset();
  }
  if (std::exchange(sleep_, std::nullopt)) sampling_.recorder.writer().close(info_.id, next);
  ticks_.record_without_frames();
  holding_since_.reset();
  last_turn_ = {};
  last_cpu_ns_.reset();
  visited_ = false;
}

void WorkerLane::visit(const Tick& tick) {
  if (!selected_) return;
  if (const std::uint64_t pause = sleep_ ? 0 : slot_.take_pause()) sampling_.pauses.add(pause);
  if (info_.foreign && !worker_.is_foreign()) next_name_check_ = first_seen_;
  if (request_ && still_pending(tick)) return;
  if (sleep_ && still_asleep(tick)) return hold_turn_until(tick.round + 1);
  if (std::exchange(visited_, true) && tick.missed != 0) {
    Sample missed = sample_at(tick.first_missed());
    missed.ticks = tick.missed;
    drop(missed, DropReason::kMissedTick);
  }
  sample_afresh(tick);
}

bool WorkerLane::still_pending(const Tick& tick) {
  if (collect_answer()) return false;
  const auto cpu_ns = read_cpu();
  if (cpu_ns && *cpu_ns != request_->checked_cpu_ns && give_up_if_hopeless(*cpu_ns)) return false;
  const auto waited =
      sampling_.settings.period() * static_cast<std::int64_t>(request_->sample.ticks);
  if (waited > kLongestPending && abandon_request(DropReason::kSuspendTimeout)) return false;
  request_->sample.ticks += 1 + tick.missed;
  return true;
}

bool WorkerLane::collect_answer() {
  const Capture* capture = slot_.answered();
  if (capture == nullptr) return false;
  // The record may have passed to a new thread, which found the request.
  if (capture->worker == info_.id) {
    Sample& sample = request_->sample;
    sample.off_core = sample.ticks > 1 && request_->checked_cpu_ns == request_->cpu_ns;
    record(sample, *capture, slot_.frames());
  } else {
    drop(request_->sample, DropReason::kTaskFinished);
  }
  slot_.finish();
  request_.reset();
  return true;
}

// The worker has run since the request and has not answered. Returns whether the request is over.
bool WorkerLane::give_up_if_hopeless(std::uint64_t cpu_ns) {
  request_->checked_cpu_ns = cpu_ns;
  const auto call = open_call();
  if (call || worker_.idle.ticket()) {
    if (!call || probe_.blocked()) {
      // It was on its way into this wait, and will not answer before the wait is over.
      const WaitGate& gate = call ? worker_.call : worker_.idle;
      const auto ticket = gate.ticket();
      const Capture capture = walk_unheld(registers_of(gate.context()));
      if (!ticket || gate.ticket() != ticket || !slot_.cancel()) return false;
      request_->sample.state = TaskState::kSleeping;
      request_->sample.idle = worker_.idle.ticket().has_value();
      record(request_->sample, capture, sampling_.frames);
      request_.reset();
      return true;
    }
    if (cpu_ns - request_->cpu_ns > kLongestTrustedCallNs) {
      distrusted_call_ = call;
      send_signal();
    }
    return false;
  }
  const auto signal = probe_.signal_state(handler::signal_number());
  // Pending and not masked: it is in the kernel, and its stack is still the one we asked for.
  if (signal.pending) return signal.masked && abandon_request(DropReason::kSignalBlocked);
  // Not pending: either the handler is just starting, or the program has consumed the signal.
  if (!std::exchange(request_->looked_lost, true)) return false;
  if (!abandon_request(DropReason::kSuspendTimeout)) return false;
  worker_.signal_in_flight.store(0);
  return true;
}

bool WorkerLane::abandon_request(DropReason reason) {
  if (!slot_.cancel()) return false;
  drop(request_->sample, sampling_.handler_is_ours ? reason : DropReason::kHandlerReplaced);
  request_.reset();
  return true;
}

bool WorkerLane::still_asleep(const Tick& tick) {
  // An open gate vouches for the sleep at the cost of a load, where the CPU clock costs a system
  // call. The clock still gets a look now and then: a handler may be running inside the wait.
  constexpr Round kRoundsBetweenLooks = 16;
  const bool gated = sleep_->call || sleep_->idle;
  const bool same_gates = sleep_->call == open_call() && sleep_->idle == worker_.idle.ticket();
  const bool look =
      !gated || (tick.round + static_cast<Round>(info_.id)) % kRoundsBetweenLooks == 0;
  if (same_gates && (!look || read_cpu() == sleep_->cpu_ns)) return true;
  sampling_.recorder.writer().close(info_.id, tick.first_missed());
  sleep_.reset();
  return false;
}

void WorkerLane::sample_afresh(const Tick& tick) {
  constexpr int kAttempts = 4;  // Each failure means that the worker entered or left a wait.
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const auto before = read_cpu();
    const auto cpu_ns = read_cpu();
    if (!cpu_ns) return;
    const bool on_core = before != cpu_ns;
    const Sleep sleep{*cpu_ns, open_call(), worker_.idle.ticket()};
    const auto blocked = on_core ? std::nullopt : probe_.blocked();
    const Sample sample = sample_at(tick.round);
    if (!sleep.idle && worker_.at_safepoints_only.get())
      return count_tick(sample, blocked.has_value());
    if (blocked || sleep.idle ? try_sleeping(sample, sleep, blocked)
                              : try_request(sample, *cpu_ns, on_core, sleep.call)) {
      return;
    }
  }
  drop(sample_at(tick.round), DropReason::kResumedDuringWalk);
}

bool WorkerLane::try_sleeping(Sample sample, const Sleep& sleep,
                              const std::optional<ThreadProbe::Blocked>& blocked) {
  sample.state = TaskState::kSleeping;
  sample.open = true;
  sample.idle = sleep.idle.has_value();
  Capture capture;
  bool from_kernel = false;
  if (sleep.call) {
    capture = walk_unheld(registers_of(worker_.call.context()));
  } else if (blocked && blocked->sp != 0) {
    // The kernel does not give the frame pointer, so this walk can fall short.
    capture = walk_unheld(Registers::at(InterruptedAddress{blocked->pc}, blocked->sp, 0));
    from_kernel = !sleep.idle || capture.walk.end != WalkEnd::kMissingRegister;
  } else if (!sleep.idle) {
    capture = glance_at_worker(worker_, sampling_.context);
    sample.end = StackEnd::kNoContext;
    from_kernel = true;
  }
  if (!sleep.call && !from_kernel) {
    capture = walk_unheld(registers_of(worker_.idle.context()));
    // The hook may have been called from a callback that has returned, leaving no frame.
    if (capture.walk.end != WalkEnd::kRoot && capture.walk.end != WalkEnd::kDepthLimit) {
      capture.walk.depth = 0;
      sample.end = StackEnd::kNoContext;
    }
  }
  acquire_fence();
  if (sleep.call != open_call() || sleep.idle != worker_.idle.ticket() ||
      (from_kernel && read_cpu() != sleep.cpu_ns) || !alive()) {
    return false;
  }
  record(sample, capture, sampling_.frames);
  sleep_ = sleep;
  return true;
}

bool WorkerLane::try_request(const Sample& sample, std::uint64_t cpu_ns, bool on_core,
                             std::optional<WaitGate::Ticket> call) {
  if (!sampling_.handler_is_ours || !slot_.clear()) {
    drop(sample,
         sampling_.handler_is_ours ? DropReason::kSuspendTimeout : DropReason::kHandlerReplaced);
    return true;
  }
  if (signalfd_would_get_signal()) {
    drop(sample, DropReason::kSignalBlocked);
    return true;
  }
  const bool awaited = on_core && !call && !sampling_.settings.capture_inline;
  slot_.request(awaited, sampling_.settings.max_depth);
  bool withdraw = false;
  if (call) {
    withdraw = !worker_.call.ring_on_leaving(*call, handler::send_to_self);
  } else if (worker_.signal_in_flight.exchange(handler::signal_number()) == 0) {
    // Announced first, and only then the look at the gates: see WaitGate.
    withdraw = open_call() || worker_.idle.ticket() || signalfd_would_get_signal();
    if (withdraw) {
      worker_.signal_in_flight.store(0);
    } else {
      send_signal();
    }
  }
  if (withdraw && slot_.cancel()) return false;
  request_ = Request{sample, cpu_ns, cpu_ns};
  if (awaited && slot_.await()) walk_held();
  return true;
}

void WorkerLane::count_tick(Sample sample, bool blocked) {
  const Capture capture = glance_at_worker(worker_, sampling_.context);
  if (capture.drop != DropReason::kNone) return drop(sample, capture.drop);
  if (capture.worker != info_.id) return drop(sample, DropReason::kTaskFinished);
  if (blocked) sample.state = TaskState::kSleeping;
  follow_turn(sample, capture);
  ticks_.count(sample, capture);
  worker_.ticks_due.fetch_add(1);
}

bool WorkerLane::signalfd_would_get_signal() const {
  const int signal = handler::signal_number();
  return pending_signal::may_reach_signalfd(signal) && probe_.signal_state(signal).masked;
}

void WorkerLane::send_signal() { handler::send(static_cast<pid_t>(info_.tid)); }

void WorkerLane::walk_held() {
  Capture capture;
  const bool walked = handler::revocably([&] {
    // A revocation from before this point found nothing to stop.
    if (!slot_.still_held()) return;
    capture = capture_worker(worker_, slot_.stop(), shared_code_map::current(), sampling_.room());
  });
  if (!slot_.release()) return;
  // A revocation meant for an earlier walk can strike this one.
  if (!walked) capture = {.drop = DropReason::kResumedDuringWalk};
  record(request_->sample, capture, sampling_.frames);
  request_.reset();
}

// For a worker that is not held, and so may wake, exit and unmap its stack at any moment.
Capture WorkerLane::walk_unheld(const Registers& registers) {
  const std::span<std::byte> memory = worker_.alternate_stack.memory();
  const auto alternate = reinterpret_cast<std::uintptr_t>(memory.data());
  const WorkerStop stop{registers, {alternate, alternate + memory.size()}, false};
  const auto attempt = [&] {
    return capture_worker(worker_, stop, shared_code_map::current(), sampling_.room());
  };
  const Capture capture = attempt();
  return capture.walk.met_unknown_code && sampling_.recorder.learn_new_code() ? attempt() : capture;
}

void WorkerLane::record(Sample sample, Capture capture, std::span<const Frame> frames) {
  if (capture.unfollowed) capture.task = identify_unfollowed(worker_, capture.walk);
  sample.unfollowed = capture.unfollowed;
  if (capture.drop == DropReason::kNone) follow_turn(sample, capture);
  sampling_.recorder.record(sample, capture, frames);
}

void WorkerLane::follow_turn(Sample& sample, const Capture& capture) {
  const std::pair turn(capture.task.id, capture.turn);
  sample.same_turn = std::exchange(last_turn_, turn) == turn && !capture.unfollowed;
  if (sampling_.settings.stall_ns == 0) return;
  const std::uint64_t polls = worker_.polls.get();
  const bool in_callback = polls != 0 && polls % 2 == 0;
  // A scheduler that only an adapter follows waits for work on a fiber, and in a futex.
  const bool may_be_idle = sample.state == TaskState::kSleeping && !open_call() &&
                           capture.task.origin != Origin::kHooks && !worker_.says_idle.get();
  if (!sample.same_turn) holding_since_ = sample.round;
  if (sample.idle || may_be_idle || capture.unfollowed ||
      (capture.task.origin == Origin::kThread && !in_callback))
    holding_since_.reset();
  hold_turn_until(sample.round + sample.ticks);
}

void WorkerLane::hold_turn_until(Round next) {
  const auto period = static_cast<std::uint64_t>(sampling_.settings.period().count());
  if (!holding_since_ || (next - *holding_since_) * period <= sampling_.settings.stall_ns) return;
  sampling_.stalled = true;
  holding_since_.reset();
}

void WorkerLane::drop(Sample sample, DropReason reason) {
  sampling_.recorder.record(sample, {.drop = reason}, {});
}

std::optional<std::uint64_t> WorkerLane::read_cpu() {
  const auto cpu_ns = read_cpu_ns(cpu_clock_);
  // A thread that left by the bare system call ran no destructor.
  info_.exited |= !cpu_ns;
  if (cpu_ns && last_cpu_ns_) info_.cpu_ns += *cpu_ns - std::min(*cpu_ns, *last_cpu_ns_);
  if (cpu_ns) last_cpu_ns_ = cpu_ns;
  return cpu_ns;
}

std::optional<WaitGate::Ticket> WorkerLane::open_call() const {
  const auto ticket = worker_.call.ticket();
  return ticket == distrusted_call_ ? std::nullopt : ticket;
}

Sample WorkerLane::sample_at(Round round) const {
  return {.cycles = sampling_.clock.now(), .round = round, .worker = info_.id};
}

}  // namespace fiberscope
