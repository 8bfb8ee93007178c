// A stack that a thread walks for itself, straight into the tail of an event.
#pragma once

#include "signals/recorder.hpp"

namespace fiberscope {

// An event_log::WalkHere. It takes under 200 bytes of the caller's stack. Async-signal-safe.
std::size_t walk_into_log(const Task* task, const SavedContext& from, EventRing& ring,
                          std::span<std::uint64_t> out) noexcept;

// For the listener. The first `skipped` frames are left out.
std::pair<StackId, StackEnd> intern_logged_stack(Recorder& recorder,
                                                 std::span<const std::uint64_t> words,
                                                 std::size_t skipped = 0);

}  // namespace fiberscope
