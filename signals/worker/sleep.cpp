#include "signals/worker/sleep.hpp"

#include "stackwalk/locks.hpp"
#include "stackwalk/self/safe_read.hpp"

namespace fiberscope {

std::optional<Sleep::Stack> Sleep::walk(SampledWorker& sampled) const {
  const Worker& worker = sampled.worker();
  const bool kernel_tells = blocked && blocked->sp != 0;
  // A handler that jumps out of a call leaves its gate open, and the thread then waits elsewhere.
  // Between a wrapper and the kernel lie only the C library's frames.
  constexpr std::uintptr_t kLibraryFrames = 512;
  const bool is_in_call =
      call && (!kernel_tells || worker.call.registers().sp - blocked->sp < kLibraryFrames);
  Stack stack;
  bool from_kernel = false;
  if (is_in_call) {
    stack.capture = sampled.walk_unheld(registers_of(worker.call.registers()));
  } else if (kernel_tells) {
    stack.capture = sampled.walk_blocked(*blocked);
    from_kernel = !idle || stack.capture.walk.end != WalkEnd::kMissingRegister;
  } else if (!idle) {
    sampled.sampling().has_sleeps_without_stacks = true;
    stack = {capture_task_only(worker, sampled.sampling().labels), StackEnd::kNoContext};
    from_kernel = true;
  }
  if (!is_in_call && !from_kernel) {
    stack.capture = sampled.walk_unheld(registers_of(worker.idle.registers()));
    // The hook may have been called from a callback that has returned, leaving no frame.
    const WalkEnd end = stack.capture.walk.end;
    if (end != WalkEnd::kRoot && end != WalkEnd::kDepthLimit) {
      stack.capture.walk.depth = 0;
      stack.end = StackEnd::kNoContext;
    }
  }
  const bool has_moved = idle != worker.idle.ticket_after_reads() || call != worker.call.ticket() ||
                         (from_kernel && sampled.read_cpu() != cpu_ns) || !sampled.alive();
  return has_moved ? std::nullopt : std::optional(stack);
}

bool Sleep::lasts(SampledWorker& sampled, const Tick& tick) const {
  // An open wait gate shows that it still sleeps at the cost of a load, where the CPU clock costs a
  // system call. The clock still gets a look now and then: a handler may be running inside the
  // wait.
  constexpr Round kRoundsBetweenLooks = 16;
  const Worker& worker = sampled.worker();
  const bool same_gates = call == worker.call.ticket() && idle == worker.idle.ticket();
  const Round phase = (tick.round + static_cast<Round>(sampled.info().id)) % kRoundsBetweenLooks;
  const bool look = !(call || idle) || phase <= tick.missed;
  // One whose stack could not be had gets another try now and then, as descriptors come free.
  constexpr Round kRoundsBetweenTries = 256;
  const bool has_stack = call || idle || (blocked && blocked->sp != 0);
  if (!has_stack && tick.round % kRoundsBetweenTries <= tick.missed) return false;
  return same_gates && (!look || sampled.read_cpu() == cpu_ns);
}

pid_t MutexOwner::look(const Sleep& sleep, const Worker& sleeper) {
  const pid_t owner = pthread_mutex_owner(own_memory(), sleep.blocked->mutex);
  const bool is_same_sleep = std::exchange(cpu_ns_, sleep.cpu_ns) == sleep.cpu_ns;
  const bool is_same_owner = std::exchange(seen_, owner) == owner;
  return (is_same_sleep && is_same_owner) || owner == sleeper.tid.get() ? owner : 0;
}

WaitInfo MutexOwner::begin(const Sleep& sleep, const Worker& sleeper) {
  if (!sleep.blocked || sleep.blocked->mutex == 0) return {};
  WaitInfo wait{.object = sleep.blocked->mutex, .found = FoundWait::kFutex};
  shown_ = look(sleep, sleeper);
  for (const Worker* worker = first_worker(); worker != nullptr && shown_ != 0;
       worker = worker->next) {
    if (worker->tid.get() == shown_ && worker->id()) wait.owner = worker->id();
  }
  return wait;
}

bool MutexOwner::has_changed(const Sleep& sleep, const Worker& sleeper, const Tick& tick) {
  return sleep.blocked && sleep.blocked->mutex != 0 &&
         tick.round % kRoundsBetweenOwners <= tick.missed && look(sleep, sleeper) != shown_;
}

}  // namespace fiberscope
