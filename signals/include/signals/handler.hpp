// The profiler's signal: receiving it, and passing on those that are not ours.
//
// No thread ever sends it. The kernel raises it for a UserModeTrigger or a CpuTimer, at a moment
// when it cannot cut a system call short. The handler runs on the workers, and is never removed, so
// that a late signal finds it. All but install() and restore_if_reset() are async-signal-safe.
#pragma once

#include <csignal>
#include <cstddef>

namespace fiberscope::handler {

// Throws UserError.
void install(int signal);
// Whether the handler is ours. It comes back after the program has merely reset the signal to its
// default, as daemons do with them all, but never displaces a handler of the program's.
bool restore_if_reset();
// A program that saves our handler with signal() and puts it back has lost its flags and its mask.
void complete_if_ours(struct sigaction& action) noexcept;
// Whether the action is a handler, and not ours.
bool is_programs(const struct sigaction& action) noexcept;
// The program has, or has had, a handler of its own for this signal.
void note_handled_by_program(int signal) noexcept;
bool is_handled_by_program(int signal) noexcept;
// The signal in use; zero before the first install().
int signal_number() noexcept;

// The value that a recording's timers send with the signal.
void* timer_tag(std::size_t recording_slot) noexcept;
bool is_ours(const siginfo_t& info) noexcept;

}  // namespace fiberscope::handler
