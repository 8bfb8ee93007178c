// While one exists, a fork on another thread waits, for a second at most. That is only in a build
// of fiberscope with AddressSanitizer, whose allocator the listener then uses. GCC 12's takes no
// care of forks, so a child would hang on a lock that the listener held. Any other build gives the
// listener a heap of its own, and delays no fork.
#pragma once

namespace fiberscope {

class [[maybe_unused]] NoFork {
#ifdef __SANITIZE_ADDRESS__
 public:
  NoFork() noexcept;
  NoFork(const NoFork&) = delete;
  NoFork& operator=(const NoFork&) = delete;
  ~NoFork();
#endif
};

}  // namespace fiberscope
