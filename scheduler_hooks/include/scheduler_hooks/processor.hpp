// Chooses the file for the processor that this is built for.
#pragma once

#if defined(__x86_64__)
#include "scheduler_hooks/x86_64.hpp"
#elif defined(__aarch64__)
#include "scheduler_hooks/aarch64.hpp"
#else
#error "fiberscope runs on x86-64 and AArch64"
#endif
