// What the program's own rules leave the listener free to do. A server may tighten them at any
// time, so they are read again and again. Runs on the listener.
#pragma once

#include <cstdint>

namespace fiberscope::confinement {

// No descriptor of the listener's has a higher number than this.
inline constexpr int kMostDescriptors = 2048;

// For a new listener. It keeps descriptors open only if the program cannot see them.
void begin(bool has_own_descriptors);
[[nodiscard]] bool may_keep_descriptors();
// Reads the limit on descriptors again. True if the kept ones leave no room under it.
[[nodiscard]] bool keeps_too_many_descriptors();

enum class Use : std::uint8_t { kTrigger, kThreadFile };
// Whether one more may be kept open. If so, it is counted until it is returned.
[[nodiscard]] bool take_descriptor(Use use);
void return_descriptor(Use use);

// Whether the listener may be under a seccomp filter. It then makes only the system calls that it
// cannot do without, since a filter may kill the process for any other.
[[nodiscard]] bool was_under_seccomp();
// The same, after a fresh look in /proc.
[[nodiscard]] bool is_under_seccomp();

}  // namespace fiberscope::confinement
