// The two files that `record` starts from. Each function throws UserError.
#pragma once

#include <string>

namespace fiberscope {

// Searches PATH as the shell does, and refuses a program that would ignore LD_PRELOAD.
std::string find_preloadable_program(const std::string& name);

// It lies at a fixed place relative to this command, in a build tree and when installed.
std::string find_library(const char* relative_path);

}  // namespace fiberscope
