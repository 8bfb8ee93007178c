// The commands that read recordings.
#pragma once

#include "../live/commands.hpp"
#include "../reading.hpp"
#include "../symbolize.hpp"
#include "../view.hpp"
#include "options.hpp"

namespace fiberscope {

inline CLI::App& add_reader(CLI::App& app, const char* name, const char* help, Source& source) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("FILE", source.paths, "One recording or several")->required()->type_name("");
  return command;
}

inline auto filter_options(const CLI::App& command) {
  decltype(ReadFrom::filters) filters;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group() != "Filters") continue;
    for (const std::string& value : option->results())
      filters.emplace_back(option->get_name(), value);
  }
  return filters;
}

inline void define_selection(CLI::App& command, Source& source) {
  Filter& filter = source.filter;
  const auto parse_tasks = [](const std::string& text) { return TaskMask(text); };
  const auto add_label = [&filter](const std::string& text) {
    std::vector<LabelPattern> labels = filter.labels;
    labels.emplace_back(text);
    return labels;
  };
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
           command.add_option("--zone", filter.zone, "Within a zone of this name")
               ->type_name("PATTERN"),
           add_parsed(command, "--label", "KEY[=PATTERN]", filter.labels, add_label,
                      "With this label; give several to need them all")
               ->trigger_on_parse(),
           add_parsed(command, "--phase", "LIST", filter.phases, parse_phases,
                      "In one of these phases: gc,jit or none"),
       }) {
    option->group("Filters");
  }
  add_directories(command, "--debug-dir", source.symbols.debug_directories,
                  "Look here for debug files too");
  command
      .add_option_function<std::vector<std::string>>(
          "--patterns", [](const auto& paths) { std::ranges::for_each(paths, add_patterns); },
          "Also take plumbing, libraries and waits from this file")
      ->type_name("FILE")
      ->allow_extra_args(false);
}

// Each as "--name value". The command must have been parsed.
inline std::vector<std::string> filters_given(const CLI::App& command) {
  std::vector<std::string> given;
  for (const auto& [name, value] : filter_options(command))
    given.push_back(fmt::format("{} {}", name, value));
  return given;
}

inline void define_measure(CLI::App& command, Measure& measure) {
  CLI::Option* allocated = command.add_flag_callback(
      "--alloc", [&measure] { measure = Measure::kAllocated; },
      "Weigh by bytes allocated, not by time");
  command
      .add_flag_callback(
          "--live", [&measure] { measure = Measure::kLive; },
          "Weigh by bytes still live at the end, or at --to")
      ->excludes(allocated);
}

inline void define_legibility(CLI::App& command, Legibility& legibility) {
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

inline void define_views(CLI::App& command, ReportOptions& options) {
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
      flag("--phases", View::kPhases, "The share of each phase, by function and by task name"),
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

inline void define_report(CLI::App& command, ReportOptions& options) {
  define_views(command, options);
  command.add_flag("--json", options.json, "Print JSON")->needs("--phases");
  add_directories(command, "--source-dir", options.source_directories,
                  "Look here for source files first");
  add_parsed(command, "--by", "LIST", options.by, parse_grouping,
             "Group by process, thread, task, name, state, zone, phase or label:KEY, nested, or "
             "none [state]")
      ->excludes("--phases");
  add_parsed(command, "--min-share", "PERCENT", options.least_percent, parse_percent,
             "Hide rows below this [0.5]");
  add_parsed(command, "--depth", "FRAMES", options.max_depth, parse_count,
             "Cut trees at this depth");
  add_parsed(command, "--groups", "COUNT", options.max_groups, parse_count,
             "Show this many groups [20]");
  define_legibility(command, options.legibility);
}

inline void define_timeline(CLI::App& command, TimelineOptions& options) {
  add_parsed(command, "--frames", "COUNT", options.frames, parse_count,
             "Frames shown for a sample [3]");
  add_parsed(command, "--limit", "COUNT", options.max_samples, parse_count,
             "Stop after this many samples");
  define_legibility(command, options.legibility);
}

inline void define_tasks(CLI::App& command, TasksOptions& options) {
  add_parsed(command, "--at", "SECONDS", options.at_ns, parse_time, "The moment to show [the end]");
  command.add_flag("--json", options.json, "Print JSON");
  define_legibility(command, options.legibility);
}

inline void define_moment(CLI::App& command, MomentOptions& options) {
  command.get_option("FILE")->required(false)->description(
      "One recording or several, or a core file");
  add_pid(command, options.pid, "Read this running process instead")->excludes("--at");
  command.add_option("--exe", options.program, "The program of a core file, if it has moved")
      ->type_name("FILE")
      ->check(CLI::ExistingFile.description(""));
  command.add_option("--sysroot", options.sysroot, "The files of the machine that a core is from")
      ->type_name("DIR")
      ->check(CLI::ExistingDirectory.description(""));
  command.add_option("-o,--output", options.save_as, "Also save the moment as a recording")
      ->type_name("FILE");
}

inline void define_stalls(CLI::App& command, StallsOptions& options) {
  add_parsed(command, "--threshold", "TIME", options.threshold_ns, parse_time,
             "List turns that lasted longer than this [25ms, or a shorter --snapshot-on-stall]");
  command.add_flag("--json", options.json, "Print JSON");
  define_legibility(command, options.legibility);
}

inline void define_markers(CLI::App& command, MarkersOptions& options) {
  command.add_flag("--list", options.list, "List every marker, in order");
  command.add_flag("--json", options.json, "Print JSON");
  define_legibility(command, options.legibility);
}

inline void define_trace(CLI::App& command, TraceOptions& options) {
  add_parsed(command, "--task", "ID", options.task, parse_task_id,
             "Tell this task's history [the one with the worst delay]");
  command.add_flag("--json", options.json, "Print JSON");
}

inline void define_diff(CLI::App& command, DiffOptions& options) {
  command.get_option("FILE")->expected(2)->description("The recordings before and after");
  command.footer("Without --states, running time is compared.");
  add_parsed(command, "--min-change", "PERCENT", options.least_change_percent, parse_percent,
             "A smaller change is never a finding [10]");
  command.add_flag("--json", options.json, "Print JSON");
  define_legibility(command, options.legibility);
}

inline void define_export(CLI::App& command, ExportRequest& request) {
  add_parsed(command, "--format", "NAME", request.format, find_format, format_names())->required();
  command.add_option("-o,--output", request.path, "Where to write [standard output]")
      ->type_name("FILE");
  add_parsed(command, "--by", "LIST", request.options.by, parse_grouping,
             "Add root frames for process, thread, task, name, state, zone, phase or label:KEY");
  command.add_flag("--readable", request.options.readable,
                   "Shorten names and fold plumbing, as report does");
  command.add_flag("--drops", request.options.drops, "jsonl: add a line for each drop");
}

struct ReadingCommands {
  void add_to(CLI::App& app);

  Source source;
  MomentOptions moment;
  bool json = false;
  ReportOptions report;
  TimelineOptions timeline;
  TasksOptions tasks;
  StallsOptions stalls;
  MarkersOptions markers;
  TraceOptions trace;
  DiffOptions diff;
  ViewRequest view;
  ExportRequest request;
  std::string named_copy;
};

inline void ReadingCommands::add_to(CLI::App& app) {
  const auto add_query = [&](const char* name, const char* help, auto& options, auto define,
                             auto print) {
    CLI::App& command = add_reader(app, name, help, source);
    define(command, options);
    define_selection(command, source);
    command.callback([&, print] {
      if constexpr (requires { options.legibility; })
        source.more_plumbing = options.legibility.more_plumbing;
      report.read_from = {source.paths, true, filter_options(command)};
      show(source,
           [&](Output& out, const Selection& selection) { print(out, selection, options); });
    });
    return &command;
  };

  CLI::App& info = add_reader(app, "info", "Say what a recording holds, and what it cost", source);
  info.add_flag("--json", json, "Print JSON");
  info.callback([&] { show_info(source.paths, json); });

  CLI::App& reporter = *add_query("report", "Show where the time or the memory went", report,
                                  define_report, print_report);
  define_measure(reporter, source.filter.measure);
  add_query("timeline", "List the samples of all workers in cycle-clock order", timeline,
            define_timeline, print_timeline);
  CLI::App& lister = *add_query("tasks", "Show every task at one moment, grouped by stack", tasks,
                                define_tasks, print_tasks);
  define_moment(lister, moment);
  lister.callback([&] {
    if (source.paths.empty() && !moment.pid) throw CLI::RequiredError("FILE or --pid");
    moment.has_time = tasks.at_ns.has_value();
    source.more_plumbing = tasks.legibility.more_plumbing;
    tasks.read_from = moment_source(moment, source);
    tasks.read_from.filters = filter_options(lister);
    show_moment(moment, source, [&](Output& out, const Selection& selection) {
      print_tasks(out, selection, tasks);
    });
  });
  add_query("stalls", "List the times that a task kept its worker too long", stalls, define_stalls,
            print_stalls);
  add_query("markers", "Sum up or list the markers and counters", markers, define_markers,
            print_markers);
  CLI::App& tracer = *add_query("trace", "Show how long tasks ran, stood ready and were parked",
                                trace, define_trace, print_trace);
  // A trace's spans have no stack or label set, and the other filters would leave holes in a life.
  for (const char* name : {"--function", "--zone", "--label", "--phase", "--threads", "--states"}) {
    tracer.remove_option(tracer.get_option(name));
  }

  CLI::App& differ = add_reader(app, "diff", "Say what grew and what shrank", source);
  define_diff(differ, diff);
  define_selection(differ, source);
  differ.callback([&] {
    source.more_plumbing = diff.legibility.more_plumbing;
    show_diff(source, diff);
  });

  CLI::App& viewer =
      add_reader(app, "view", "Write a page with a timeline and a flame graph", source);
  viewer.add_option("-o,--output", view.path, "The page [FILE with .html]")->type_name("PAGE");
  viewer.add_flag("--no-open", view.no_open, "Do not open a browser");
  viewer.add_flag("--include-source", view.page.include_source,
                  "Put the source lines around each frame in the page");
  add_directories(viewer, "--source-dir", view.page.source_directories,
                  "Look here for source files first");
  viewer.get_option("--source-dir")->needs("--include-source");
  define_selection(viewer, source);
  viewer.callback([&] {
    view.page.filters = filters_given(viewer);
    run_view(source, view);
  });

  CLI::App& namer = *app.add_subcommand(
      "symbolize", "Store a recording's names in it, to be read on any machine");
  namer.add_option("FILE", source.paths, "Recordings")->required()->type_name("");
  namer.add_option("-o,--output", named_copy, "Write a copy, and leave the recording as it is")
      ->type_name("FILE");
  add_directories(namer, "--debug-dir", source.symbols.debug_directories,
                  "Also look here for debug files");
  namer.callback([&] { store_names(source, named_copy); });

  CLI::App& exporter =
      add_reader(app, "export", "Write a recording in another tool's format", source);
  define_export(exporter, request);
  define_measure(exporter, source.filter.measure);
  define_selection(exporter, source);
  exporter.callback([&] { run_export(source, request); });
}

}  // namespace fiberscope
