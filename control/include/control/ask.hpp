// The client's side of the control socket, as the command uses it. Each call blocks.
#pragma once

#include <functional>

#include "control/protocol.hpp"

namespace fiberscope::control {

// Whether the process has a socket that this user could try.
bool is_listening(pid_t pid);
// Returns the recording, of which a process that ended meanwhile leaves a part. `enough` is asked
// ten times a second whether to end it early. Throws UserError.
std::string ask(pid_t pid, const Request& request, const std::function<bool()>& enough = nullptr);
// Returns the recording for kSnapshot, and nothing for kPause and kResume. Throws UserError.
std::string command(pid_t pid, Kind kind);

}  // namespace fiberscope::control
