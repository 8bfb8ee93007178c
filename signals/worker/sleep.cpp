#include "signals/worker/sleep.hpp"

namespace fiberscope {

bool Sleep::begin(SampledWorker& sampled, Sample sample,
                  const std::optional<ThreadProbe::Blocked>& blocked) const {
  const Worker& worker = sampled.worker();
  sample.state = SampleState::kSleeping;
  sample.open = true;
  sample.idle = idle.has_value();
  Capture capture;
  bool from_kernel = false;
  if (call) {
    capture = sampled.walk_unheld(registers_of(worker.call.registers()));
  } else if (blocked && blocked->sp != 0) {
    // The kernel does not give the frame pointer, so this walk can fall short.
    capture = sampled.walk_unheld(Registers::at(InterruptedAddress{blocked->pc}, blocked->sp, 0));
    from_kernel = !idle || capture.walk.end != WalkEnd::kMissingRegister;
  } else if (!idle) {
    capture = capture_task_only(worker, sampled.sampling().labels);
    sample.end = StackEnd::kNoContext;
    from_kernel = true;
  }
  if (!call && !from_kernel) {
    capture = sampled.walk_unheld(registers_of(worker.idle.registers()));
    // The hook may have been called from a callback that has returned, leaving no frame.
    if (capture.walk.end != WalkEnd::kRoot && capture.walk.end != WalkEnd::kDepthLimit) {
      capture.walk.depth = 0;
      sample.end = StackEnd::kNoContext;
    }
  }
  if (idle != worker.idle.ticket_after_reads() || call != sampled.open_call() ||
      (from_kernel && sampled.read_cpu() != cpu_ns) || !sampled.alive()) {
    return false;
  }
  sampled.record(sample, capture, sampled.sampling().frames);
  return true;
}

bool Sleep::lasts(SampledWorker& sampled, const Tick& tick) const {
  // An open wait gate shows that it still sleeps at the cost of a load, where the CPU clock costs a
  // system call. The clock still gets a look now and then: a handler may be running inside the
  // wait.
  constexpr Round kRoundsBetweenLooks = 16;
  const bool same_gates = call == sampled.open_call() && idle == sampled.worker().idle.ticket();
  const bool look = !(call || idle) ||
                    (tick.round + static_cast<Round>(sampled.info().id)) % kRoundsBetweenLooks == 0;
  return same_gates && (!look || sampled.read_cpu() == cpu_ns);
}

}  // namespace fiberscope
