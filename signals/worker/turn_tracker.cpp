#include "signals/worker/turn_tracker.hpp"

#include <utility>

namespace fiberscope {

void TurnTracker::follow(Sample& sample, const Capture& capture, bool is_in_call) {
  const std::pair turn(capture.task.id, capture.turn);
  sample.same_turn = std::exchange(last_turn_, turn) == turn && !capture.unfollowed;
  if (sampling_.settings.stall_ns == 0) return;
  // The count is odd during a poll, so an even one means that an event loop runs a callback.
  const std::uint64_t polls = worker_.polls.get();
  const bool in_callback = polls != 0 && polls % 2 == 0;
  // A scheduler that only an adapter follows waits for work on a fiber, and in a futex.
  const bool may_be_idle = sample.state == SampleState::kSleeping && !is_in_call &&
                           capture.task.origin != Origin::kHooks && !worker_.says_idle.get();
  if (!sample.same_turn) stall_start_ = sample.round;
  if (sample.idle || may_be_idle || capture.unfollowed ||
      (capture.task.origin == Origin::kThread && !in_callback)) {
    stall_start_.reset();
  }
  extend_to(sample.round + sample.ticks);
}

void TurnTracker::extend_to(Round next) {
  const auto period = static_cast<std::uint64_t>(sampling_.settings.period().count());
  if (!stall_start_ || (next - *stall_start_) * period <= sampling_.settings.stall_ns) return;
  sampling_.stalled = true;
  stall_start_.reset();
}

void TurnTracker::reset() {
  stall_start_.reset();
  last_turn_ = {};
}

}  // namespace fiberscope
