#include "round_ledger.hpp"

#include <algorithm>

namespace fiberscope::inspect {

void RoundLedger::saw(Round round, Round now, const Sample& sample) {
  if (next_ > now) return;
  open_gap_until(std::min(round, now));
  write(sample, next_++, 1);
  if (sample.state != SampleState::kRunning) return;
  ++given_.on_core;
  last_running_ = sample;
}

void RoundLedger::settle(Round now, Totals totals, const Sample* sleep) {
  const auto owed = [](Round total, Round given) { return total - std::min(total, given); };
  open_gap_until(now);
  if (last_running_) {
    Sample queued = *last_running_;
    queued.off_core = true;
    queued.queued_percent = 100;
    given_.queued += fill(owed(totals.queued, given_.queued), queued);
  }
  // The event and the totals count a switch differently, so one may be a sample ahead.
  given_.on_core += fill(owed(totals.on_core, given_.on_core + 1), {.drop = lost_});
  if (sleep != nullptr) fill(UINT64_MAX, *sleep);
  while (!gaps_.empty() && gaps_.front().first + patience_ < now) {
    fill(std::min(gaps_.front().end, now - patience_) - gaps_.front().first,
         {.drop = DropReason::kMissedTick});
  }
}

Round RoundLedger::finish(Round end) {
  open_gap_until(end);
  fill(UINT64_MAX, {.drop = DropReason::kMissedTick});
  if (unwritten_) write_(*unwritten_);
  unwritten_.reset();
  return next_;
}

void RoundLedger::open_gap_until(Round end) {
  if (end <= next_) return;
  gaps_.push_back({next_, end});
  next_ = end;
}

Round RoundLedger::fill(Round count, const Sample& sample) {
  Round filled = 0;
  while (filled < count && !gaps_.empty()) {
    Gap& gap = gaps_.front();
    const Round part = std::min(count - filled, gap.end - gap.first);
    write(sample, gap.first, part);
    filled += part;
    gap.first += part;
    if (gap.first == gap.end) gaps_.pop_front();
  }
  return filled;
}

void RoundLedger::write(Sample sample, Round first, Round count) {
  sample.worker = worker_;
  sample.round = first;
  sample.ticks = count;
  if (sample.state != SampleState::kSleeping) return write_(sample);
  if (unwritten_ && unwritten_->round + unwritten_->ticks == first &&
      unwritten_->stack == sample.stack && unwritten_->task == sample.task &&
      unwritten_->wait == sample.wait) {
    unwritten_->ticks += count;
    return;
  }
  if (unwritten_) write_(*unwritten_);
  unwritten_ = sample;
}

}  // namespace fiberscope::inspect
