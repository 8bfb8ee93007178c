#pragma once

#include <string>
#include <vector>

namespace fiberscope {

// Runs the command that the arguments name, and returns its exit status. Throws UserError.
int run_command_line(std::vector<std::string> arguments);

}  // namespace fiberscope
