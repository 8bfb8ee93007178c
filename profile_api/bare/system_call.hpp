// The processor's own way into the kernel. Async-signal-safe.
#pragma once

namespace fiberscope::processor {

// An error comes back as its number, negated.
long system_call(long number, long a = 0, long b = 0, long c = 0, long d = 0, long e = 0,
                 long f = 0) noexcept;

// The name under which the vDSO exports it.
extern const char* const kVdsoClockGettime;

}  // namespace fiberscope::processor
