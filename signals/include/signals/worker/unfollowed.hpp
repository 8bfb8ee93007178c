// Tells whose stack it is that a thread is on, when no switch was seen to enter it.
//
// The listener calls both functions. The unwinder that the second lends runs on a worker, inside a
// switch, and is async-signal-safe.
#pragma once

#include "signals/worker/capture.hpp"

namespace fiberscope {

// For the listener, and a capture that is `unfollowed`. A stack whose root the walk did not reach
// belongs to no task.
TaskIdentity identify_unfollowed(const Worker& worker, const Capture& capture) noexcept;

// Lets the adapters unwind a stack that they have not seen before. Call it once the shared code map
// has been prepared.
void lend_unwinder_to_adapters() noexcept;

}  // namespace fiberscope
