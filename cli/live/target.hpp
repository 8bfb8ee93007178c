// A live process, as --pid names it.
#pragma once

#include "control/ask.hpp"

namespace fiberscope {

// The process itself or, if that is a `fiberscope record`, its program. Throws UserError.
pid_t find_target(pid_t pid);

// The bytes of a recording of every task as it is now. Throws UserError.
std::string take_snapshot(pid_t pid);

// From now on, SIGINT and SIGTERM only make the function that it returns say true.
std::function<bool()> catch_interrupts();

}  // namespace fiberscope
