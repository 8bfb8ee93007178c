#include "signals/worker/stack_request.hpp"

#include <utility>

#include "signals/handler.hpp"
#include "signals/pending_signal.hpp"
#include "stackwalk/self/shared_code_map.hpp"

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// Few system calls compute for this long. After it, the worker is taken to have left the call.
constexpr std::uint64_t kLongestTrustedCallNs = 10'000'000;
// Longer than a runnable thread waits for a core, unless it is stopped or throttled.
constexpr auto kLongestPending = 2s;

bool signalfd_would_get_signal(SampledWorker& sampled) {
  const int signal = handler::signal_number();
  return pending_signal::may_reach_signalfd(signal) && sampled.probe().signal_state(signal).masked;
}

void send_signal(const SampledWorker& sampled) {
  handler::send(static_cast<pid_t>(sampled.info().tid));
}

}  // namespace

StackRequest::Outcome StackRequest::send(SampledWorker& sampled, bool on_core,
                                         std::optional<WaitGate::Ticket> call) {
  const Sampling& sampling = sampled.sampling();
  Worker& worker = sampled.worker();
  SuspendSlot& slot = sampled.slot();
  const DropReason obstacle = !sampling.handler_is_ours            ? DropReason::kHandlerReplaced
                              : !slot.clear()                      ? DropReason::kSuspendTimeout
                              : signalfd_would_get_signal(sampled) ? DropReason::kSignalBlocked
                                                                   : DropReason::kNone;
  if (obstacle != DropReason::kNone) {
    sampled.drop(sample_, obstacle);
    return Outcome::kSettled;
  }
  const bool awaited = on_core && !call && !sampling.settings.capture_inline;
  slot.request(awaited, sampling.settings.max_depth);
  bool withdraw = false;
  if (call) {
    withdraw = !worker.call.notify_on_exit(*call, handler::self_signaller());
  } else if (worker.signal_in_flight.exchange(handler::signal_number()) == 0) {
    // Announced first, and only then the look at the gates: see WaitGate.
    withdraw = sampled.open_call() || worker.idle.ticket() || signalfd_would_get_signal(sampled);
    if (withdraw) {
      worker.signal_in_flight.store(0);
    } else {
      send_signal(sampled);
    }
  }
  if (withdraw && slot.cancel()) return Outcome::kWithdrawn;
  return awaited && slot.await() ? walk_held(sampled) : Outcome::kPending;
}

StackRequest::Outcome StackRequest::walk_held(SampledWorker& sampled) {
  SuspendSlot& slot = sampled.slot();
  Capture capture;
  const bool walked = handler::revocably([&] {
    // A revocation from before this point found nothing to stop.
    if (!slot.still_held()) return;
    capture = capture_worker(sampled.worker(), slot.stop(), shared_code_map::current(),
                             sampled.sampling().room());
  });
  // If the worker has stopped waiting, it is now walking its own stack.
  if (!slot.release()) return Outcome::kPending;
  // A revocation meant for an earlier walk can strike this one.
  if (!walked) capture = {.drop = DropReason::kResumedDuringWalk};
  sampled.record(sample_, capture, sampled.sampling().frames);
  return Outcome::kSettled;
}

bool StackRequest::is_pending_at(SampledWorker& sampled, const Tick& tick) {
  if (collect_answer(sampled)) return false;
  const auto cpu_ns = sampled.read_cpu();
  if (cpu_ns && std::exchange(checked_cpu_ns_, *cpu_ns) != *cpu_ns) {
    // It has run, and yet it has not answered.
    const auto call = sampled.open_call();
    if (call || sampled.worker().idle.ticket() ? settle_if_in_wait(sampled, call)
                                               : settle_if_signal_is_stuck(sampled)) {
      return false;
    }
  }
  const auto waited =
      sampled.sampling().settings.period() * static_cast<std::int64_t>(sample_.ticks);
  if (waited > kLongestPending && abandon(sampled, DropReason::kSuspendTimeout)) return false;
  sample_.ticks += 1 + tick.missed;
  return true;
}

void StackRequest::end(SampledWorker& sampled) {
  if (collect_answer(sampled)) return;
  // A handler that is walking at this moment finishes into a slot that clear() will empty.
  std::ignore = sampled.slot().cancel();
  sampled.drop(sample_, sampled.alive() ? DropReason::kSuspendTimeout : DropReason::kTaskFinished);
}

bool StackRequest::collect_answer(SampledWorker& sampled) {
  const Capture* capture = sampled.slot().answered();
  if (capture == nullptr) return false;
  // The worker's record may have passed to a new thread, which found the request.
  if (capture->worker == sampled.info().id) {
    sample_.off_core = sample_.ticks > 1 && checked_cpu_ns_ == cpu_ns_;
    sampled.record(sample_, *capture, sampled.slot().frames());
  } else {
    sampled.drop(sample_, DropReason::kTaskFinished);
  }
  sampled.slot().finish();
  return true;
}

bool StackRequest::settle_if_in_wait(SampledWorker& sampled, std::optional<WaitGate::Ticket> call) {
  if (call && !sampled.probe().blocked()) {
    if (checked_cpu_ns_ - cpu_ns_ > kLongestTrustedCallNs) {
      sampled.distrust_call(*call);
      send_signal(sampled);
    }
    return false;
  }
  // It was on its way into this wait, and will not answer before the wait is over.
  const Worker& worker = sampled.worker();
  const WaitGate& gate = call ? worker.call : worker.idle;
  const auto ticket = gate.ticket();
  const Capture capture = sampled.walk_unheld(registers_of(gate.registers()));
  if (!ticket || gate.ticket_after_reads() != ticket || !sampled.slot().cancel()) return false;
  sample_.state = SampleState::kSleeping;
  sample_.idle = worker.idle.ticket().has_value();
  sampled.record(sample_, capture, sampled.sampling().frames);
  return true;
}

bool StackRequest::settle_if_signal_is_stuck(SampledWorker& sampled) {
  const auto signal = sampled.probe().signal_state(handler::signal_number());
  // Pending and not masked: it is in the kernel, and its stack is still the one we asked for.
  if (signal.pending) return signal.masked && abandon(sampled, DropReason::kSignalBlocked);
  // Not pending: either the handler is just starting, or the program has consumed the signal.
  if (!std::exchange(signal_was_gone_, true) || !abandon(sampled, DropReason::kSuspendTimeout)) {
    return false;
  }
  sampled.worker().signal_in_flight.store(0);
  return true;
}

// False if the worker has just begun to answer.
bool StackRequest::abandon(SampledWorker& sampled, DropReason reason) {
  if (!sampled.slot().cancel()) return false;
  sampled.drop(sample_, sampled.sampling().handler_is_ours ? reason : DropReason::kHandlerReplaced);
  return true;
}

}  // namespace fiberscope
