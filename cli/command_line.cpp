// Every command and flag. It is one file because CLI11 is slow to compile.
#include "command_line.hpp"

#include <CLI/CLI.hpp>
#include <algorithm>

#include "failure.hpp"
#include "live/commands.hpp"
#include "reading.hpp"
#include "record/record.hpp"
#include "values.hpp"
#include "view.hpp"

namespace fiberscope {
namespace {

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
void add_either(CLI::App& command, const std::string& name, const std::string& usual,
                const std::string& other, bool& chose_other, const std::string& help) {
  const auto parse = [=](const std::string& word) {
    if (word != usual && word != other) throw UserError("expected " + usual + " or " + other);
    return word == other;
  };
  add_parsed(command, name, (usual + "|" + other).c_str(), chose_other, parse, help);
}

void add_directories(CLI::App& command, const char* name, std::vector<std::string>& directories,
                     const char* help) {
  command.add_option(name, directories, help)
      ->type_name("DIR")
      ->allow_extra_args(false)
      ->check(CLI::ExistingDirectory.description(""));
}

ThreadMask parse_mask(const std::string& text) { return ThreadMask(text); }

void define_record(CLI::App& command, RecordOptions& options) {
  Settings& settings = options.settings;
  command.prefix_command();
  command.footer("The program follows --. Its exit status becomes that of this command.");
  command.add_option("-o,--output", options.path, "The recording [profile.fscope]")
      ->type_name("FILE");
  command.add_flag("--all-tasks", settings.all_tasks, "Also sample ready, parked and new tasks");
  command.add_flag("--trace", settings.trace, "Also log every switch and wake-up");
  command.add_flag("--spawn-stacks", settings.spawn_stacks, "Also record where each task is made");
  add_parsed(command, "--threads", "LIST", settings.threads, parse_mask,
             "Workers to sample: 1 or 0,2-5 or 0x3d or 'io-*' [all]");
  add_parsed(command, "--rate", "HZ", settings.rate_hz, parse_number, "Ticks a second [1000]");
  add_parsed(command, "--depth", "FRAMES", settings.max_depth, parse_count,
             "Cut stacks at this depth [256]");
  add_parsed(command, "--max-size", "BYTES", settings.limit_bytes, parse_bytes,
             "Count samples beyond this size as dropped [256M]");
  add_parsed(command, "--task-budget", "SHARE", settings.task_budget, parse_share,
             "How much of a core may go to walking tasks that changed [10%]");
  add_either(command, "--stale-sticky", "walk", "skip", settings.skip_stale_sticky,
             "What to do with a pinned task that is off its worker");
  add_either(command, "--capture", "suspend", "inline", settings.capture_inline,
             "Whether the listener or the worker walks a worker's stack");
  add_either(command, "--order", "reverse", "shuffle", settings.shuffle,
             "The order of workers in a round");
  add_parsed(command, "--signal", "NAME", settings.signal, parse_signal,
             "The signal that stops workers: URG or WINCH [URG]");
}

void define_run(CLI::App& command, RunOptions& options) {
  command.prefix_command();
  command.footer("The program follows --, and takes the place of this command.");
  add_parsed(command, "--report-on", "SIGNAL", options.report_signal, parse_signal,
             "On this signal, profile for a second and print the report");
}

template <typename Pid>
CLI::Option* add_pid(CLI::App& command, Pid& pid, const char* help) {
  const auto parse = [](const std::string& text) { return static_cast<pid_t>(parse_count(text)); };
  return add_parsed(command, "--pid", "PID", pid, parse, help);
}

void define_top(CLI::App& command, TopOptions& options) {
  add_pid(command, options.pid, "The process")->required();
  add_parsed(command, "--interval", "SECONDS", options.interval_ns, parse_time,
             "How long each screen is sampled for [1]");
  add_parsed(command, "--count", "COUNT", options.count, parse_count,
             "Stop after this many screens");
}

CLI::App& add_reader(CLI::App& app, const char* name, const char* help, Source& source) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("FILE", source.paths, "One recording or several")->required()->type_name("");
  return command;
}

void define_selection(CLI::App& command, Source& source) {
  Filter& filter = source.filter;
  const auto parse_tasks = [](const std::string& text) { return TaskMask(text); };
  for (CLI::Option* option : {
           add_parsed(command, "--threads", "LIST", filter.threads, parse_mask,
                      "Workers: 1 or 0,2-5 or 0x3d or 'io-*'"),
           add_parsed(command, "--tasks", "LIST", filter.tasks, parse_tasks,
                      "Task ids, ranges, pointers or name patterns"),
           add_parsed(command, "--states", "LIST", filter.states, parse_states,
                      "Of running, sleeping, ready, parked, new"),
           add_parsed(command, "--from", "SECONDS", filter.from_ns, parse_time,
                      "The start of the time range"),
           add_parsed(command, "--to", "SECONDS", filter.to_ns, parse_time,
                      "The end of the time range"),
           command
               .add_option("--function", filter.function,
                           "Stacks through a function whose name has this in it")
               ->type_name("PATTERN"),
       }) {
    option->group("Filters");
  }
  add_directories(command, "--debug-dir", source.symbols.debug_directories,
                  "Look here for debug files too");
}

void define_legibility(CLI::App& command, Legibility& legibility) {
  for (CLI::Option* option : {
           command.add_flag("--full-names", legibility.full_names,
                            "Keep template arguments and parameters"),
           command.add_flag("--all-frames", legibility.all_frames,
                            "Keep the frames of scheduler plumbing"),
           command
               .add_option("--plumbing", legibility.more_plumbing,
                           "Fold these functions too, such as your scheduler's")
               ->type_name("PATTERN")
               ->allow_extra_args(false),
           command.add_flag("--fold-recursion", legibility.fold_recursion,
                            "Show a function once in a stack"),
       }) {
    option->group("Stacks");
  }
}

void define_views(CLI::App& command, ReportOptions& options) {
  const auto flag = [&](const char* name, View view, const char* help) {
    return command.add_flag_callback(
        name, [&options, view] { options.view = view; }, help);
  };
  const auto of_function = [&](const char* name, View view, const char* help) {
    const auto parse = [&options, view](const std::string& text) {
      if (text.empty()) throw UserError("expected the name of a function");
      options.view = view;
      return text;
    };
    return add_parsed(command, name, "FUNCTION", options.function, parse, help);
  };
  const auto parse_level = [&options](const std::string& text) {
    options.view = View::kLevel;
    if (parse_count(text) == 0) throw UserError("the roots are at depth 1");
    return parse_count(text);
  };
  const std::vector<CLI::Option*> views = {
      flag("--flat", View::kFlat, "Functions by their own time"),
      flag("--bottom-up", View::kBottomUp, "The same, each with the tree of its callers"),
      of_function("--callers", View::kCallers, "The tree of one function's callers"),
      add_parsed(command, "--cross-section", "DEPTH", options.level, parse_level,
                 "The functions at one depth of the tree"),
      flag("--lines", View::kLines, "Source lines by their own time"),
      of_function("--source", View::kSource, "One function's source, with the time of each line"),
  };
  for (CLI::Option* view : views) view->group("Views, in place of the top-down tree");
  // CLI11's own exclusions would fill the help with lists.
  command.parse_complete_callback([views] {
    std::vector<std::string> given;
    for (const CLI::Option* view : views) {
      if (view->count() != 0) given.push_back(view->get_name());
    }
    if (given.size() > 1) {
      throw Failure(Failure::kUsage, given[0] + " and " + given[1] + " are two views; choose one");
    }
  });
}

void define_report(CLI::App& command, ReportOptions& options) {
  define_views(command, options);
  add_directories(command, "--source-dir", options.source_directories,
                  "Look here for source files first");
  add_parsed(command, "--by", "LIST", options.by, parse_grouping,
             "Group by process, thread, task, name or state, nested, or none [state]");
  add_parsed(command, "--min-share", "PERCENT", options.least_percent, parse_percent,
             "Hide rows below this [0.5]");
  add_parsed(command, "--depth", "FRAMES", options.max_depth, parse_count,
             "Cut trees at this depth");
  add_parsed(command, "--groups", "COUNT", options.max_groups, parse_count,
             "Show this many groups [20]");
  define_legibility(command, options.legibility);
}

void define_timeline(CLI::App& command, TimelineOptions& options) {
  add_parsed(command, "--frames", "COUNT", options.frames, parse_count,
             "Frames shown for a sample [3]");
  add_parsed(command, "--limit", "COUNT", options.max_samples, parse_count,
             "Stop after this many samples");
  define_legibility(command, options.legibility);
}

void define_tasks(CLI::App& command, TasksOptions& options) {
  add_parsed(command, "--at", "SECONDS", options.at_ns, parse_time, "The moment to show [the end]");
  command.add_flag("--json", options.json, "Print JSON");
  define_legibility(command, options.legibility);
}

void define_stalls(CLI::App& command, StallsOptions& options) {
  add_parsed(command, "--threshold", "TIME", options.threshold_ns, parse_time,
             "List turns that lasted longer than this [25ms]");
  command.add_flag("--json", options.json, "Print JSON");
  define_legibility(command, options.legibility);
}

void define_trace(CLI::App& command, TraceOptions& options) {
  add_parsed(command, "--task", "ID", options.task, parse_task_id,
             "Tell this task's history [the one with the worst delay]");
  command.add_flag("--json", options.json, "Print JSON");
}

void define_diff(CLI::App& command, DiffOptions& options) {
  command.get_option("FILE")->expected(2)->description("The recordings before and after");
  command.footer("Without --states, running time is compared.");
  add_parsed(command, "--min-change", "PERCENT", options.least_change_percent, parse_percent,
             "A smaller change is never a finding [10]");
  command.add_flag("--json", options.json, "Print JSON");
  define_legibility(command, options.legibility);
}

void define_export(CLI::App& command, ExportRequest& request) {
  add_parsed(command, "--format", "NAME", request.format, find_format, format_names())->required();
  command.add_option("-o,--output", request.path, "Where to write [standard output]")
      ->type_name("FILE");
  add_parsed(command, "--by", "LIST", request.options.by, parse_grouping,
             "Add root frames for process, thread, task, name or state");
  command.add_flag("--readable", request.options.readable,
                   "Shorten names and fold plumbing, as report does");
  command.add_flag("--drops", request.options.drops, "jsonl: add a line for each drop");
}

// CLI11 would read meaning into some of the program's arguments, such as [a,b].
std::vector<std::string> split_off_program(std::vector<std::string>& arguments) {
  const auto dashes = std::ranges::find(arguments, "--");
  if (dashes == arguments.end() || (arguments.front() != "record" && arguments.front() != "run"))
    return {};
  std::vector<std::string> program(dashes + 1, arguments.end());
  arguments.erase(dashes, arguments.end());
  return program;
}

std::vector<std::string> whole_program(const CLI::App& command,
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

}  // namespace

int run_command_line(std::vector<std::string> arguments) {
  CLI::App app("A sampling profiler that sees fibers, running or parked.", "fiberscope");
  app.set_version_flag("--version", "fiberscope " FIBERSCOPE_VERSION);
  app.require_subcommand(0, 1);
  int status = 0;
  Source source;
  std::optional<pid_t> pid;
  const auto add_query = [&](const char* name, const char* help, auto& options, auto define,
                             auto print) {
    CLI::App& command = add_reader(app, name, help, source);
    define(command, options);
    define_selection(command, source);
    command.callback([&, print] {
      const Printer printer = [&](Output& out, const Selection& selection) {
        print(out, selection, options);
      };
      if (pid) return show_live(*pid, source, printer);
      if (source.paths.empty()) throw CLI::RequiredError("FILE or --pid");
      show(source, printer);
    });
    return &command;
  };

  RecordOptions record_options;
  const std::vector<std::string> after_dashes = split_off_program(arguments);
  CLI::App& record_command = *app.add_subcommand("record", "Run a program and profile it");
  define_record(record_command, record_options);
  std::optional<std::uint64_t> duration_ns;
  CLI::Option* live = add_pid(record_command, pid, "Profile this running process instead");
  add_parsed(record_command, "--duration", "SECONDS", duration_ns, parse_time,
             "With --pid: for how long [until Ctrl-C]")
      ->needs(live);
  record_command.callback([&] {
    record_options.program = whole_program(record_command, after_dashes);
    if (pid) return record_live(*pid, duration_ns, record_options);
    status = record(record_options);
  });

  RunOptions run_options;
  CLI::App& runner = *app.add_subcommand("run", "Run a program so that it can be asked with --pid");
  define_run(runner, run_options);
  runner.callback([&] {
    run_options.program = whole_program(runner, after_dashes);
    run_program(run_options);
  });

  TopOptions top;
  CLI::App& watcher = *app.add_subcommand("top", "Watch a process's workers, hot tasks and waits");
  define_top(watcher, top);
  watcher.callback([&] { run_top(top); });

  bool json = false;
  CLI::App& info = add_reader(app, "info", "Say what a recording holds, and what it cost", source);
  info.add_flag("--json", json, "Print JSON");
  info.callback([&] { show_info(source.paths, json); });

  ReportOptions report;
  add_query("report", "Show where the time went", report, define_report, print_report);
  TimelineOptions timeline;
  add_query("timeline", "List the samples of all workers in cycle-clock order", timeline,
            define_timeline, print_timeline);
  TasksOptions tasks;
  CLI::App& lister = *add_query("tasks", "Show every task at one moment, grouped by stack", tasks,
                                define_tasks, print_tasks);
  lister.get_option("FILE")->required(false);
  add_pid(lister, pid, "Ask this running process instead")->excludes("--at");
  StallsOptions stalls;
  add_query("stalls", "List the times that a task kept its worker too long", stalls, define_stalls,
            print_stalls);
  TraceOptions trace;
  CLI::App& tracer = *add_query("trace", "Show how long tasks ran, stood ready and were parked",
                                trace, define_trace, print_trace);
  // A span has no stack, and the others would leave holes in a lifetime.
  for (const char* name : {"--function", "--threads", "--states"}) {
    tracer.remove_option(tracer.get_option(name));
  }

  DiffOptions diff;
  CLI::App& differ = add_reader(app, "diff", "Say what grew and what shrank", source);
  define_diff(differ, diff);
  define_selection(differ, source);
  differ.callback([&] { show_diff(source, diff); });

  ViewRequest view;
  CLI::App& viewer =
      add_reader(app, "view", "Write a page with a timeline and a flame graph", source);
  viewer.add_option("-o,--output", view.path, "The page [FILE with .html]")->type_name("PAGE");
  viewer.add_flag("--no-open", view.no_open, "Do not open a browser");
  define_selection(viewer, source);
  viewer.callback([&] { run_view(source, view); });

  ExportRequest request;
  CLI::App& exporter =
      add_reader(app, "export", "Write a recording in another tool's format", source);
  define_export(exporter, request);
  define_selection(exporter, source);
  exporter.callback([&] { run_export(source, request); });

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
