// Chooses the file for the processor that this is built for.
#pragma once

#if defined(__x86_64__)
#include "scheduler_hooks/x86_64.hpp"
#elif defined(__aarch64__)
#include "scheduler_hooks/aarch64.hpp"
#else
#error "fiberscope runs on x86-64 and AArch64"
#endif

namespace fiberscope::processor {

// Whether the cycle counter runs at one rate whatever the core's frequency or sleep state.
bool has_steady_cycles() noexcept;

// Calls function(argument) on another stack, whose top is 16-byte aligned.
extern "C" [[gnu::visibility("hidden")]] void fiberscope_call_on_stack(void* argument,
                                                                       void (*function)(void*),
                                                                       void* top) noexcept;

}  // namespace fiberscope::processor
