// Gives each round of one thread of another process exactly one sample.
//
// A perf event samples only the thread's processor time, and its sleeps are looked at less often.
// The rounds between samples are shared out by the kernel's totals: to waiting for a core, to
// processor time whose samples were lost, and the rest to the next sleep that is seen.
#pragma once

#include <deque>
#include <functional>

#include "recording/events.hpp"

namespace fiberscope::inspect {

class RoundLedger {
 public:
  // The kernel's totals for the thread since its first round, in rounds.
  struct Totals {
    Round on_core = 0;
    Round queued = 0;
  };

  // `lost` is the reason for processor time that has no sample. A round waits for a sleep for
  // `patience` rounds, and is then dropped.
  RoundLedger(WorkerId worker, Round first, Round patience, DropReason lost,
              std::function<void(const Sample&)> write)
      : worker_(worker), next_(first), patience_(patience), lost_(lost), write_(std::move(write)) {}

  // A stack that was taken in this round. It gets the next free one, unless that is after `now`.
  void saw(Round round, Round now, const Sample& sample);
  // For the rounds before `now`. `sleep` is null unless the thread is asleep.
  void settle(Round now, Totals totals, const Sample* sleep);
  // Drops what is left, and returns the first round that has no sample.
  Round finish(Round end);

 private:
  struct Gap {
    Round first = 0;
    Round end = 0;
  };

  void open_gap_until(Round end);
  // Gives the oldest `count` rounds without a sample to this one, and returns how many there were.
  Round fill(Round count, const Sample& sample);
  void write(Sample sample, Round first, Round count);

  WorkerId worker_;
  Round next_;  // Every earlier round has a sample, or is in a gap.
  Round patience_;
  DropReason lost_;
  std::function<void(const Sample&)> write_;
  std::deque<Gap> gaps_;
  Totals given_;
  std::optional<Sample> last_running_;
  std::optional<Sample> unwritten_;  // A long sleep is one sample.
};

}  // namespace fiberscope::inspect
