// The process's one control socket. A forked child starts without it.
#pragma once

namespace fiberscope {

// Does nothing if it is open. Throws UserError.
void start_serving();
void stop_serving() noexcept;
void reset_serving_after_fork() noexcept;

}  // namespace fiberscope
