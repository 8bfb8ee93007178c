// The man page, docs/commands.md and the shells' completions, from the commands' own definitions.
#pragma once

#include <string>
#include <vector>

namespace fiberscope {

struct FlagDescription {
  std::vector<std::string> names;  // With their dashes.
  std::string value;               // Empty, a kind such as FILE, or choices such as walk|skip.
  std::string help;
  std::string group;
};

struct CommandDescription {
  std::string name;
  std::string help;
  std::string footer;
  std::vector<std::string> operands;  // As in a synopsis.
  bool runs_program = false;
  std::vector<FlagDescription> flags;
};

struct Description {
  std::string version;
  std::string summary;
  std::vector<CommandDescription> commands;
};

// `format` is man, markdown, bash, zsh or fish. Throws Failure.
std::string describe(const Description& description, const std::string& format);

}  // namespace fiberscope
