#pragma once

#include <functional>

#include "analysis/text.hpp"

namespace fiberscope {

// Streams to `path`, or to standard output if that is empty or "-". A regular file is replaced only
// when all of it has been written. Throws UserError.
void write_output(const std::string& path, const std::function<void(Output&)>& write);

}  // namespace fiberscope
