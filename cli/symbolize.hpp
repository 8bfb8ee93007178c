// `fiberscope symbolize`.
#pragma once

#include "reading.hpp"

namespace fiberscope {

// Adds to each recording what only the program's files can tell. With `copy`, the one recording is
// left as it is. Throws UserError.
void store_names(const Source& source, const std::string& copy);

}  // namespace fiberscope
