// The hidden command that the build runs to write the man page and the completions.
#pragma once

#include "../describe.hpp"
#include "options.hpp"

namespace fiberscope {

inline CommandDescription description_of(const CLI::App& command) {
  CommandDescription result{.name = command.get_name(),
                            .help = command.get_description(),
                            .footer = command.get_footer(),
                            .runs_program = command.get_prefix_command()};
  if (result.runs_program) result.operands = {"--", "PROGRAM..."};
  for (const std::string& group : command.get_groups()) {
    for (const CLI::Option* option : command.get_options()) {
      if (group.empty() || option->get_group() != group || option == command.get_help_ptr())
        continue;
      if (option->get_positional()) {
        result.operands.push_back(option->get_name() +
                                  (option->get_expected_max() > 1 ? "..." : ""));
        continue;
      }
      if (option->get_required()) {
        result.operands.push_back(option->get_name() + " " + option->get_type_name());
      }
      result.flags.push_back({CLI::detail::split(option->get_name(false, true), ','),
                              option->get_items_expected_max() == 0 ? "" : option->get_type_name(),
                              option->get_description(), group});
    }
  }
  return result;
}

inline void add_describe(CLI::App& app) {
  CLI::App& command = *app.add_subcommand("describe")->group("");
  const CLI::Option* format =
      command.add_option("FORMAT", "man, markdown, bash, zsh or fish")->required();
  command.callback([&app, format] {
    Description description{FIBERSCOPE_VERSION, app.get_description(), {}};
    for (const CLI::App* shown :
         std::as_const(app).get_subcommands([](auto* one) { return !one->get_group().empty(); })) {
      description.commands.push_back(description_of(*shown));
    }
    Output out(stdout);
    out.print("{}", describe(description, format->as<std::string>()));
    out.finish();
  });
}

}  // namespace fiberscope
