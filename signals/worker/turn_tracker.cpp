#include "signals/worker/turn_tracker.hpp"

#include <utility>

namespace fiberscope {

void TurnTracker::follow(Sample& sample, const Capture& capture, bool may_await_work) {
  const Turn turn = turn_of(capture);
  sample.same_turn = std::exchange(last_turn_, turn) == turn && !capture.unfollowed;
  sample.in_callback = capture.in_callback;
  if (sampling_.settings.stall_ns == 0) return;
  // A scheduler that does not say when it idles may wait for work on any stack.
  const bool may_be_idle = may_await_work && !worker_.says_idle.get();
  if (!sample.same_turn) stall_start_ = sample.round;
  if (sample.idle || may_be_idle || capture.unfollowed ||
      (capture.task.origin == Origin::kThread && !sample.in_callback)) {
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
