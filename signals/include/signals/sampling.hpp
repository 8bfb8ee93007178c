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
  PauseHistogram& pauses;  // In cycles.
  bool own_descriptors = false;
  std::size_t recording_slot = 0;  // Which of each worker's suspend slots is this recording's.
  // Without our handler no worker can be stopped and no walk revoked.
  bool handler_is_ours = true;
  bool paused = false;
  bool stalled = false;  // Some turn has outlasted Settings::stall_ns.

  std::vector<Frame> frames = std::vector<Frame>(settings.max_depth);
  LabelWords::Room labels{};
  // Two pages hold most stacks whole, so that one system call copies them.
  std::vector<std::byte> scratch = std::vector<std::byte>(std::size_t{8} << 10);
  std::mt19937_64 random{static_cast<std::uint64_t>(clock.now())};

  CaptureRoom room() { return {frames, labels, scratch}; }
};

}  // namespace fiberscope
