// The command for authors of schedulers.
#pragma once

#include "../check.hpp"
#include "options.hpp"

namespace fiberscope {

inline void add_check(CLI::App& app, const std::vector<std::string>& after_dashes) {
  CLI::App& command = *app.add_subcommand("check", "Run a program and name a hook that it misuses");
  command.prefix_command();
  command.footer("The program follows --. Its first misuse of a hook aborts it.");
  command.callback([&] { check_program(whole_program(command, after_dashes)); });
}

}  // namespace fiberscope
