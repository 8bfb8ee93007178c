// The profiler's signal while a thread has it blocked. It then stays pending, where a signalfd can
// read it and a program started by exec inherits it.
//
// Workers call all but may_reach_signalfd(), which is the listener's. All are async-signal-safe and
// leave errno alone.
#pragma once

#include <csignal>

namespace fiberscope::pending_signal {

// The program has a signalfd for this signal. There is no way back: a descriptor can be copied.
void note_signalfd(int signal) noexcept;
// If so, no thread that blocks the signal may be sent it.
bool may_reach_signalfd(int signal) noexcept;

// Waits briefly until the listener has nothing armed that could signal the calling worker.
void await_quiet() noexcept;
// Takes the profiler's signal off the calling thread, if it is pending there.
void discard_ours() noexcept;

// Around an exec: the next program finds no signal of the profiler's pending.
void prepare_for_exec() noexcept;
void note_failed_exec() noexcept;

// Makes a signal that the calling thread has taken pending again, with its sender's details.
void put_back(const siginfo_t& info) noexcept;

}  // namespace fiberscope::pending_signal
