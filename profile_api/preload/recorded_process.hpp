// What `fiberscope record` or `run` asks of this process and of each one forked from it.
#pragma once

#include <chrono>
#include <functional>

namespace fiberscope::recorded_process {

// Does nothing unless the environment asks for something.
void begin() noexcept;
// In a forked child, or after end_and_join(). It goes on in a new file.
void begin_again() noexcept;
// Finishes the file, waiting at most `limit` for that. Async-signal-safe.
void end(std::chrono::seconds limit) noexcept;
// The same, and returns only when the listener's thread is gone. No other thread may be running.
void end_and_join() noexcept;

// Runs it on the listener's thread, if there is one.
void on_listener(const std::function<void()>& command) noexcept;

}  // namespace fiberscope::recorded_process
