#include "signals/worker/waiting_ticks.hpp"

#include <algorithm>

namespace fiberscope {

void WaitingTicks::count(const Sample& sample, const Capture& capture) {
  // A second's worth at the usual rate, even if the task changes at every tick.
  constexpr std::size_t kMostStretches = 1024;
  if (!stretches_.empty()) {
    Stretch& last = stretches_.back();
    if (sample.same_turn && last.sample.round + last.sample.ticks == sample.round &&
        last.sample.state == sample.state && std::ranges::equal(last.labels, capture.labels)) {
      ++last.sample.ticks;
      return;
    }
  }
  if (stretches_.size() == kMostStretches) record_oldest(nullptr);
  stretches_.push_back({sample, capture.task, {capture.labels.begin(), capture.labels.end()}});
}

void WaitingTicks::record_at_safepoint(Cycles when, TaskId task, const Walk& walk,
                                       std::span<const Frame> frames) {
  while (!stretches_.empty() && stretches_.front().sample.cycles <= when) {
    record_oldest(stretches_.front().task.id == task ? &walk : nullptr, frames);
  }
}

void WaitingTicks::record_without_frames(Clock::duration least) {
  std::int64_t ticks = 0;
  for (const Stretch& stretch : stretches_)
    ticks += static_cast<std::int64_t>(stretch.sample.ticks);
  if (ticks * sampling_.settings.period() < least) return;
  while (!stretches_.empty()) record_oldest(nullptr);
}

void WaitingTicks::record_oldest(const Walk* walk, std::span<const Frame> frames) {
  Stretch& oldest = stretches_.front();
  if (walk == nullptr) oldest.sample.end = StackEnd::kNoSafepoint;
  const Capture capture{
      .task = oldest.task, .walk = walk != nullptr ? *walk : Walk{}, .labels = oldest.labels};
  sampling_.recorder.record(oldest.sample, capture, frames);
  stretches_.pop_front();
}

}  // namespace fiberscope
