// Parses the command line. The flags are in headers, so that CLI11 is compiled only once.
#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "flags/checking.hpp"
#include "flags/describing.hpp"
#include "flags/profiling.hpp"
#include "flags/reading.hpp"

namespace fiberscope {
namespace {

// CLI11 would read meaning into some of the program's arguments, such as [a,b].
std::vector<std::string> split_off_program(const CLI::App& app,
                                           std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  const auto runs_program = [&](const CLI::App* command) {
    return command->get_prefix_command() && command->check_name(arguments.front());
  };
  if (dashes == arguments.end() || app.get_subcommands(runs_program).empty()) return {};
  std::vector<std::string> program(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return program;
}

// Takes `help [COMMAND]` for `[COMMAND] --help`, and refuses a first word that is no command.
void read_first_word(const CLI::App& app, std::vector<std::string>& arguments) {
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  if (arguments.empty() || arguments.front().starts_with('-')) return;
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands(nullptr)) {
    if (command->check_name(arguments.front())) return;
    if (!command->get_group().empty()) names.push_back(command->get_name());
  }
  throw Failure(Failure::kUsage, fmt::format("there is no command '{}'; there are: {}",
                                             arguments.front(), fmt::join(names, ", ")));
}

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  CLI::App app("A sampling profiler that sees fibers, running or parked.", "fiberscope");
  app.set_version_flag("--version", "fiberscope " FIBERSCOPE_VERSION);
  app.require_subcommand(0, 1);
  int status = 0;
  std::vector<std::string> program;
  ProfilingCommands profiling;
  profiling.add_to(app, program, status);
  ReadingCommands reading;
  reading.add_to(app);
  add_check(app, program);
  add_describe(app);
  read_first_word(app, arguments);
  program = split_off_program(app, arguments);

  try {
    std::ranges::reverse(arguments);
    app.parse(arguments);
  } catch (const CLI::Success& request_for_help) {
    return app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    throw Failure(Failure::kUsage,
                  fmt::format("{}; see fiberscope {}--help", error.what(),
                              commands.empty() ? "" : commands.front()->get_name() + " "));
  }
  if (!app.get_subcommands().empty()) return status;
  std::fputs(app.help().c_str(), stderr);
  return Failure::kUsage;
}

}  // namespace fiberscope
