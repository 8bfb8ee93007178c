// What the listener's rounds share.
#pragma once

#include "recording/settings.hpp"
#include "signals/cycle_clock.hpp"
#include "signals/pause_histogram.hpp"
#include "signals/recorder.hpp"

namespace fiberscope {

struct Sampling {
  const Settings& settings;
  Recorder& recorder;
  CycleClock& clock;
  PauseHistogram& pauses;  // In cycles.
  bool own_descriptors = false;
  std::size_t seat = 0;  // Which of each worker's samplers is this recording's.
  // Without our handler no worker can be stopped and no walk revoked.
  bool handler_is_ours = true;
  bool paused = false;
  bool stalled = false;  // Some turn has outlasted Settings::stall_ns.

  std::vector<Frame> frames = std::vector<Frame>(settings.max_depth);
  ContextWords::Room context{};
  std::vector<std::byte> scratch = std::vector<std::byte>(std::size_t{8} << 10);
  std::mt19937_64 random{static_cast<std::uint64_t>(clock.now())};

  CaptureRoom room() { return {frames, context, scratch}; }
};

}  // namespace fiberscope
