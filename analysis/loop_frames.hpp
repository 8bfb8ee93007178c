// What a stack says about the event loop or the scheduler that it is in.
#pragma once

#include "analysis/selection.hpp"

namespace fiberscope {

struct LoopFrames {
  bool in_uv_run = false;
  bool polls = false;
  bool dispatches = false;  // Boost.Fiber is looking for work, or sleeping until there is some.
  // In a call in which schedulers wait for work: one that watches many descriptors, or a futex.
  bool may_await_work = false;
  bool awaits_thread = false;  // In a lock or a join, which use a futex too.
};

// By StackId.
std::vector<LoopFrames> find_loop_frames(const Profile& profile);

struct LoopUse {
  std::uint64_t polling_ns = 0;
  std::uint64_t callback_ns = 0;  // All the rest under uv_run.
  std::uint64_t fiber_ns = 0;  // The loop cannot poll then either, though uv_run is not in sight.

  [[nodiscard]] std::uint64_t busy_ns() const { return callback_ns + fiber_ns; }
  [[nodiscard]] std::uint64_t total_ns() const { return busy_ns() + polling_ns; }
};

// Only the workers that were seen in a libuv loop.
std::map<WorkerId, LoopUse> find_loop_use(const Selection& selection);

}  // namespace fiberscope
