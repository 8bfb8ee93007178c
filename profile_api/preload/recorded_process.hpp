// The profile that `fiberscope record` asks of this process and of each one forked from it.
#pragma once

#include <chrono>

namespace fiberscope::recorded_process {

// Does nothing unless the environment asks for a recording.
void begin() noexcept;
// Finishes the file, waiting at most `limit` for that. Async-signal-safe.
void end(std::chrono::seconds limit) noexcept;
// The same, and returns only when the listener's thread is gone.
void end_and_join() noexcept;
// After that, goes on in a new file.
void begin_again() noexcept;

}  // namespace fiberscope::recorded_process
