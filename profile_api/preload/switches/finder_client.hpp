// Asks the command's finder about a module. Decoding instructions takes libraries and memory that
// have no place in someone else's process.
#pragma once

#include <string>
#include <vector>

#include "recording/switch_plan.hpp"

namespace fiberscope {

struct Findings {
  std::vector<SwitchSite> sites;
  std::vector<std::uint8_t> tables;  // See finder::Answer.
  std::uint64_t tables_address = 0;
  std::string failure;  // Why the module was not searched. Empty if it was.
};

// `file` is the module's, open for reading. Gives up after ten seconds.
Findings ask_finder(const finder::Contact& contact, int file);

}  // namespace fiberscope
