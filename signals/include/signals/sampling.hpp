// What the rounds of one recording share. Only the listener touches it.
#pragma once

#include <random>

#include "collector/cycle_clock.hpp"
#include "collector/recorder.hpp"
#include "recording/settings.hpp"
#include "signals/pause_histogram.hpp"
#include "signals/worker/capture.hpp"

namespace fiberscope {

struct Sampling {
  const Settings& settings;
  Recorder& recorder;
  CycleClock& clock;
  PauseHistogram& pauses;                // In cycles.
  std::size_t recording_slot = 0;        // Which of each worker's mailboxes is this recording's.
  Clock::time_point start;               // Of round 0.
  Clock::time_point resumed_at = start;  // The end of the last pause.
  Round latest_round = 0;
  // Without our handler no worker can be stopped.
  bool handler_is_ours = true;
  bool paused = false;
  bool is_ending = false;
  // The kernel would not say whether some thread sleeps, or where.
  bool has_guessed_states = false;
  bool has_sleeps_without_stacks = false;
  bool stalled = false;  // Some turn has outlasted Settings::stall_ns.

  std::vector<Frame> frames = std::vector<Frame>(settings.max_depth);
  LabelWords::Room labels{};
  std::vector<std::byte> scratch = std::vector<std::byte>(kStackCopyBytes);
  std::mt19937_64 random{static_cast<std::uint64_t>(clock.now())};

  CaptureRoom room() { return {frames, labels, scratch}; }
  [[nodiscard]] std::uint64_t ns_of(Round rounds) const {
    return rounds * static_cast<std::uint64_t>(settings.period().count());
  }
  // The first round whose middle is after `time`.
  [[nodiscard]] Round first_round_after(Clock::time_point time) const {
    const auto period = settings.period();
    return time <= start ? 0 : static_cast<Round>((time - start + period / 2) / period);
  }
  // How many missed rounds one look may stand for. A late listener thus lowers the rate, but not
  // below 100 Hz, which is Go's. The rest is dropped.
  [[nodiscard]] Round most_unseen_rounds() const {
    return static_cast<Round>(std::chrono::milliseconds(10) / settings.period());
  }
};

}  // namespace fiberscope
