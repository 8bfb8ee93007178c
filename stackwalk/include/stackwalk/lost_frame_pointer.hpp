// Finds the frame pointer of a frame that is addressed by it, when no callee has saved it.
//
// The kernel tells only the pc and the stack pointer of a sleeping thread. The frame's record,
// which is its caller's frame pointer and its return address, lies somewhere above. So do the
// records of calls that returned long ago, and the search has to tell them apart.
#pragma once

#include "stackwalk/walk.hpp"

namespace fiberscope {

// Zero unless a record leads all the way to the root. It overwrites `frames`.
std::uintptr_t find_lost_frame_pointer(const CodeMap& code, Walk::LastFrame frame,
                                       const StackBounds& bounds, const StackMemory& memory,
                                       std::span<Frame> frames) noexcept;

}  // namespace fiberscope
