#pragma once

#include <string>
#include <vector>

namespace fiberscope {

// Becomes the program, with the checking library in front of its hooks. Throws UserError.
[[noreturn]] void check_program(const std::vector<std::string>& program);

}  // namespace fiberscope
