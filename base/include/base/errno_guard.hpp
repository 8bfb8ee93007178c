#pragma once

#include <cerrno>

namespace fiberscope {

// Puts errno back. It must not span a task switch: the task may resume on another thread.
class ErrnoGuard {
 public:
  ErrnoGuard() = default;
  ErrnoGuard(const ErrnoGuard&) = delete;
  ErrnoGuard& operator=(const ErrnoGuard&) = delete;
  ~ErrnoGuard() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace fiberscope
