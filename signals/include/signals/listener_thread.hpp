// The listener's thread, kept apart from the program: it is no worker, takes none of the program's
// signals, and where the kernel allows has a descriptor table of its own.
//
// Any thread may start and join it. The listener itself calls isolate_listener_thread() and
// is_last_thread().
#pragma once

#include <pthread.h>

namespace fiberscope {

// For the listener, and for the thread of a per-sample callback. The first throws UserError.
pthread_t start_own_thread(void* (*body)(void*), void* argument);
void join_own_thread(pthread_t thread) noexcept;
void reset_own_threads_after_fork() noexcept;

// Tells the preloaded pthread_create that the thread being made is ours.
bool is_starting_own_thread() noexcept;

// Call it first in the new thread. Returns whether its descriptors are now its own.
bool isolate_listener_thread() noexcept;
// Async-signal-safe.
bool is_listener_thread() noexcept;
// Whether all of the program's threads have gone, so that ours alone keep the process alive.
bool is_last_thread();

}  // namespace fiberscope
