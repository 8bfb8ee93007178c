#pragma once

#include "finder.hpp"
#include "recording/settings.hpp"

namespace fiberscope {

struct RecordOptions {
  Settings settings;
  SwitchOptions switches;
  std::string path = "profile.fscope";
  std::vector<std::string> program;
};

// Throws a usage Failure.
void check_settings(const Settings& settings);

// Returns the exit status. Throws UserError if the program could not be started.
int record(const RecordOptions& options);

}  // namespace fiberscope
