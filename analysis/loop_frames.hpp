// What a stack says about the event loop or the scheduler that it is in.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

struct LoopFrames {
  bool in_uv_run = false;
  bool polls = false;
  bool dispatches = false;  // Boost.Fiber is looking for work, or sleeping until there is some.
};

// By StackId.
std::vector<LoopFrames> find_loop_frames(const Profile& profile);

}  // namespace fiberscope
