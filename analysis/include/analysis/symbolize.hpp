// Gives names to a recording's addresses, from the files that the program ran.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

struct SymbolOptions {
  // Searched before /usr/lib/debug. With any, names that the recording lacks lines for are looked
  // up again.
  std::vector<std::string> debug_directories;
};

// Fills in what the recording's own symbols leave out. A file that is not the one that ran is
// refused, with a note; its addresses then read as module+offset. Returns whether it added any.
bool symbolize(Profile& profile, const SymbolOptions& options);

}  // namespace fiberscope
