#include "signals/worker/turn_tracker.hpp"

#include <algorithm>

namespace fiberscope {

void TurnTracker::follow(Sample& sample, const Capture& capture, bool may_await_work) {
  // The worker has left every turn, though its record does not show that.
  if (capture.unfollowed) reset();
  const Turn turn = turn_of(capture);
  const Recent* found = std::ranges::find(recent_, turn, &Recent::turn);
  const bool is_new = found == recent_.end();
  latest_ = is_new ? make_room() : static_cast<std::size_t>(found - recent_.data());
  recent_[latest_].turn = turn;
  ++recent_[latest_].samples;
  sample.same_turn = !is_new && !capture.unfollowed;
  sample.in_callback = capture.in_callback;
  if (sampling_.settings.stall_ns == 0) return;
  // A scheduler that does not say when it idles may wait for work on any stack.
  const bool may_be_idle = may_await_work && !worker_.says_idle.get();
  std::optional<Round>& stall_start = recent_[latest_].stall_start;
  if (!sample.same_turn) stall_start = sample.round;
  if (sample.idle || may_be_idle || capture.unfollowed ||
      (capture.task.origin == Origin::kThread && !sample.in_callback)) {
    stall_start.reset();
  }
  extend_to(sample.round + sample.ticks);
}

// A long turn is the likeliest to have left a stack that is used much later, so it stays.
std::size_t TurnTracker::make_room() {
  const Recent* longest = std::ranges::max_element(recent_, {}, &Recent::samples);
  if (&recent_[oldest_ % recent_.size()] == longest) ++oldest_;
  const std::size_t place = oldest_++ % recent_.size();
  recent_[place] = {};
  return place;
}

void TurnTracker::extend_to(Round next) {
  std::optional<Round>& stall_start = recent_[latest_].stall_start;
  if (!stall_start || next <= *stall_start ||
      sampling_.ns_of(next - *stall_start) <= sampling_.settings.stall_ns) {
    return;
  }
  sampling_.stalled = true;
  stall_start.reset();
}

void TurnTracker::reset() { recent_ = {}; }

}  // namespace fiberscope
