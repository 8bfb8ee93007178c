// `fiberscope serve` and `run --listen`. Both functions throw UserError.
#pragma once

#include <sys/types.h>

#include "listen_address.hpp"

namespace fiberscope {

struct ServeOptions {
  ListenAddress listen;
  double rate_hz = 100;
  double task_budget = 0.0025;
  bool alloc = false;
};

// Until SIGINT or SIGTERM, also when the process has gone.
[[noreturn]] void serve(pid_t pid, const ServeOptions& options);
// Leaves behind a server for the program that this process is about to become. It is nobody's
// child, and ends with the last of the program's processes. This process must have no other thread.
void serve_beside(const ServeOptions& options);

}  // namespace fiberscope
