// The kinds of option that several commands have.
#pragma once

#include <CLI/CLI.hpp>

#include "../failure.hpp"
#include "../values.hpp"
#include "analysis/text.hpp"
#include "recording/thread_mask.hpp"

namespace fiberscope {

// An option whose text goes through `parse`, which throws UserError.
template <typename T, typename Parse>
CLI::Option* add_parsed(CLI::App& command, const std::string& name, const char* type, T& target,
                        Parse parse, const std::string& help) {
  const std::function<void(const std::string&)> store = [name, &target, parse](const auto& text) {
    try {
      target = parse(text);
    } catch (const UserError& error) {
      throw Failure(Failure::kUsage, name + ": " + error.what());
    }
  };
  return command.add_option_function(name, store, help)->type_name(type);
}

// An option with two words, the first of which is the default.
inline void add_either(CLI::App& command, const std::string& name, const std::string& usual,
                       const std::string& other, bool& chose_other, const std::string& help) {
  const auto parse = [=](const std::string& word) {
    if (word != usual && word != other) throw UserError("expected " + usual + " or " + other);
    return word == other;
  };
  add_parsed(command, name, (usual + "|" + other).c_str(), chose_other, parse, help);
}

inline void add_directories(CLI::App& command, const char* name,
                            std::vector<std::string>& directories, const char* help) {
  command.add_option(name, directories, help)
      ->type_name("DIR")
      ->allow_extra_args(false)
      ->check(CLI::ExistingDirectory.description(""));
}

inline ThreadMask parse_mask(const std::string& text) { return ThreadMask(text); }

template <typename Pid>
CLI::Option* add_pid(CLI::App& command, Pid& pid, const char* help) {
  const auto parse = [](const std::string& text) { return static_cast<pid_t>(parse_count(text)); };
  return add_parsed(command, "--pid", "PID", pid, parse, help);
}

inline std::vector<std::string> whole_program(const CLI::App& command,
                                              const std::vector<std::string>& after_dashes) {
  std::vector<std::string> before_dashes = command.remaining();
  if (before_dashes.empty()) return after_dashes;
  if (before_dashes.front().starts_with('-')) {
    throw Failure(Failure::kUsage, fmt::format("{0} has no option {1}; see fiberscope {0} --help",
                                               command.get_name(), before_dashes.front()));
  }
  if (!after_dashes.empty()) before_dashes.emplace_back("--");
  before_dashes.insert(before_dashes.end(), after_dashes.begin(), after_dashes.end());
  return before_dashes;
}

}  // namespace fiberscope
