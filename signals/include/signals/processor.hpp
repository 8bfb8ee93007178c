// What the listener knows about the processor.
#pragma once

#include "scheduler_hooks/processor.hpp"

namespace fiberscope::processor {

// Whether the counter runs at one rate whatever the core's frequency or sleep state.
bool has_steady_cycles() noexcept;

// Calls function(argument) on another stack, whose top is 16-byte aligned.
extern "C" [[gnu::visibility("hidden")]] void fiberscope_call_on_stack(void* argument,
                                                                       void (*function)(void*),
                                                                       void* top) noexcept;

}  // namespace fiberscope::processor
