// A stack that a thread walks for itself, straight into the tail of an event.
#pragma once

#include "collector/recorder.hpp"
#include "scheduler_hooks/events/event_log.hpp"

namespace fiberscope {

// It takes under 200 bytes of the caller's stack. Async-signal-safe.
const event_log::StackLogger& stack_logger() noexcept;

// For the listener. The first `skipped` frames are left out.
std::pair<StackId, StackEnd> intern_logged_stack(Recorder& recorder,
                                                 std::span<const std::uint64_t> words,
                                                 std::size_t skipped = 0);

}  // namespace fiberscope
