// The library's one fork handler. All that a forked child has to forget is listed in fork.cpp.
#pragma once

#include <atomic>

namespace fiberscope {

// The library's constructor calls it. So must whatever may run before that and start a thread.
void watch_forks() noexcept;

// The program's own threads, as the preload library counts them.
inline constinit std::atomic<long> program_threads{1};
// In a forked child: whether its parent had more than one of those.
inline constinit bool parent_had_threads = false;

}  // namespace fiberscope
