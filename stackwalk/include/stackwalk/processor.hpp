// Chooses the file for the processor that this is built for. The command has a second copy of the
// unwinder, built with FIBERSCOPE_OTHER_PROCESSOR, for the core files of the other one.
#pragma once

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "fiberscope runs on x86-64 and AArch64"
#elif defined(__x86_64__) != defined(FIBERSCOPE_OTHER_PROCESSOR)
#include "stackwalk/x86_64.hpp"
#else
#include "stackwalk/aarch64.hpp"
#endif
