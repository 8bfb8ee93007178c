// The listener's thread, kept apart from the program: it is no worker, takes none of the program's
// signals, and where the kernel allows has a descriptor table of its own.
#pragma once

#include <pthread.h>

namespace fiberscope {

// Throws UserError.
pthread_t start_listener_thread(void* (*body)(void*), void* argument);

// Tells the preloaded pthread_create that the thread being made is ours.
bool is_starting_listener_thread() noexcept;

// Call it first in the new thread. Returns whether its descriptors are now its own.
bool isolate_listener_thread() noexcept;
// Async-signal-safe.
bool is_listener_thread() noexcept;
// Whether every other thread has gone, so that the listener alone keeps the process alive.
bool is_last_thread();

}  // namespace fiberscope
