// The kernel's own code for reading a clock, found with no help from the loader. Async-signal-safe.
#pragma once

#include <ctime>

namespace fiberscope {

// An error comes back as its number, negated.
using ClockFunction = int (*)(clockid_t, timespec*);
// Null if the process has no vDSO, as under an emulator.
ClockFunction vdso_clock_gettime() noexcept;

}  // namespace fiberscope
