// The commands that run or ask a program.
#pragma once

#include "../live/commands.hpp"
#include "../record/record.hpp"
#include "options.hpp"

namespace fiberscope {

// For a setting in which zero stands for "off".
template <typename Parse>
auto above_zero(Parse parse) {
  return [parse](const std::string& text) {
    const auto value = parse(text);
    if (value == 0) throw UserError("it must be more than zero");
    return value;
  };
}

inline void define_keeping(CLI::App& command, Settings& settings) {
  for (CLI::Option* option : {
           add_parsed(command, "--ring", "BYTES", settings.ring_bytes, above_zero(parse_bytes),
                      "Keep only the newest, in this much memory; see `snapshot`"),
           add_parsed(command, "--ring-age", "TIME", settings.ring_age_ns, above_zero(parse_time),
                      "Keep only this much time, in a ring [of 16M]"),
           add_parsed(command, "--snapshot-on-stall", "TIME", settings.stall_ns,
                      above_zero(parse_time),
                      "Save the ring when a task keeps its worker this long"),
           add_parsed(command, "--snapshot-gap", "TIME", settings.snapshot_gap_ns, parse_time,
                      "The least time between two such snapshots [10s]"),
           add_parsed(command, "--roll", "TIME", settings.roll_ns, above_zero(parse_time),
                      "Begin a new file this often, and at --max-size"),
           add_parsed(command, "--keep", "COUNT", settings.keep_files, parse_count,
                      "How many rolled files or snapshots stay [10]"),
       }) {
    option->group("Long runs");
  }
}

inline void define_switches(CLI::App& command, SwitchOptions& options) {
  const auto is_one_line = [](const std::string& name) {
    return name.empty() || name.find('\n') != name.npos ? "that is not a function's name" : "";
  };
  command.add_option("--switch", options.named, "Follow this function too: it switches stacks")
      ->type_name("FUNCTION")
      ->allow_extra_args(false)
      ->check(is_one_line);
  command.add_flag_callback(
      "--no-patch", [&options] { options.may_patch = false; },
      "Never change the program's code, even to follow its switches");
}

inline void define_record(CLI::App& command, RecordOptions& options) {
  Settings& settings = options.settings;
  command.prefix_command();
  command.footer("The program follows --. Its exit status becomes that of this command.");
  command.add_option("-o,--output", options.path, "The recording [profile.fscope]")
      ->type_name("FILE");
  command.add_flag("--all-tasks", settings.all_tasks, "Also sample ready, parked and new tasks");
  command.add_flag("--trace", settings.trace, "Also log every switch and wake-up");
  command.add_flag("--spawn-stacks", settings.spawn_stacks, "Also record where each task is made");
  command.add_flag_callback(
      "--alloc",
      [&settings] {
        if (settings.alloc_interval == 0) settings.alloc_interval = kUsualAllocInterval;
      },
      "Also sample allocations");
  add_parsed(command, "--alloc-interval", "BYTES", settings.alloc_interval, above_zero(parse_bytes),
             "The same, with this many bytes between samples [512K]");
  command.add_flag_callback(
      "--no-markers", [&settings] { settings.markers = false; }, "Accept no markers or counters");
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
  const auto parse_capture = [&settings](const std::string& word) {
    if (word != "suspend" && word != "inline" && word != "timer") {
      throw UserError("expected suspend, inline or timer");
    }
    settings.capture_timer = word == "timer";
    return word == "inline";
  };
  add_parsed(command, "--capture", "suspend|inline|timer", settings.capture_inline, parse_capture,
             "Who walks a running stack: the listener, the worker when asked, or the worker on its "
             "own clock");
  add_either(command, "--order", "reverse", "shuffle", settings.shuffle,
             "The order of workers in a round");
  add_parsed(command, "--signal", "NAME", settings.signal, parse_signal,
             "The signal that stops workers: URG or WINCH [URG]");
  define_switches(command, options.switches);
  define_keeping(command, settings);
}

inline void define_run(CLI::App& command, RunOptions& options) {
  command.prefix_command();
  command.footer("The program follows --, and takes the place of this command.");
  add_parsed(command, "--report-on", "SIGNAL", options.report_signal, parse_signal,
             "On this signal, profile for a second and print the report");
  command.add_flag("--alloc", options.alloc, "Let `record --pid --alloc` sample its allocations");
  define_switches(command, options.switches);
}

// Returns the option --listen.
inline CLI::Option* define_serving(CLI::App& command, ServeOptions& options, const char* help) {
  CLI::Option* listen =
      add_parsed(command, "--listen", "HOST:PORT", options.listen, parse_listen_address, help);
  add_parsed(command, "--rate", "HZ", options.rate_hz, parse_number,
             "Ticks a second, for the endpoints [100]");
  add_parsed(command, "--task-budget", "SHARE", options.task_budget, parse_share,
             "How much of a core may go to walking tasks that changed [0.25%]");
  return listen;
}

inline void define_top(CLI::App& command, TopOptions& options) {
  add_pid(command, options.pid, "The process")->required();
  add_parsed(command, "--interval", "SECONDS", options.interval_ns, parse_time,
             "How long each screen is sampled for [1]");
  add_parsed(command, "--count", "COUNT", options.count, parse_count,
             "Stop after this many screens");
}

struct ProfilingCommands {
  // The arguments must outlive the parsing.
  void add_to(CLI::App& app, const std::vector<std::string>& after_dashes, int& status);

  std::optional<pid_t> pid;
  RecordOptions record_options;
  std::optional<std::uint64_t> duration_ns;
  RunOptions run_options;
  TopOptions top;
  ServeOptions serving;
  std::string snapshot_path = "snapshot.fscope";
};

inline void ProfilingCommands::add_to(CLI::App& app, const std::vector<std::string>& after_dashes,
                                      int& status) {
  CLI::App& record_command = *app.add_subcommand("record", "Run a program and profile it");
  define_record(record_command, record_options);
  CLI::Option* live = add_pid(record_command, pid, "Profile this running process instead");
  add_parsed(record_command, "--duration", "SECONDS", duration_ns, parse_time,
             "With --pid: for how long [until Ctrl-C]")
      ->needs(live);
  live->excludes("--switch", "--no-patch");
  record_command.callback([&] {
    const Settings& settings = record_options.settings;
    if (record_command.count("--keep") != 0 && settings.roll_ns == 0 && settings.stall_ns == 0)
      throw Failure(Failure::kUsage, "--keep needs --roll or --snapshot-on-stall");
    if (record_command.count("--snapshot-gap") != 0 && settings.stall_ns == 0)
      throw Failure(Failure::kUsage, "--snapshot-gap needs --snapshot-on-stall");
    record_options.program = whole_program(record_command, after_dashes);
    if (pid) return record_live(*pid, duration_ns, record_options);
    status = record(record_options);
  });

  CLI::App& runner = *app.add_subcommand("run", "Run a program so that it can be asked with --pid");
  define_run(runner, run_options);
  CLI::Option* listen =
      define_serving(runner, serving, "Also serve pprof endpoints and metrics, as `serve` does");
  for (const char* name : {"--rate", "--task-budget"}) runner.get_option(name)->needs(listen);
  runner.callback([&] {
    if (runner.count("--listen") != 0) run_options.serving = serving;
    run_options.program = whole_program(runner, after_dashes);
    run_program(run_options);
  });

  CLI::App& server =
      *app.add_subcommand("serve", "Serve a process's pprof endpoints and metrics over HTTP");
  add_pid(server, pid, "The process, with its children")->required();
  define_serving(server, serving, "Where to listen [127.0.0.1:6060]");
  server.add_flag("--alloc", serving.alloc, "Sample allocations, also without libfiberscope-alloc");
  server.callback([&] { serve(*pid, serving); });

  CLI::App& watcher = *app.add_subcommand("top", "Watch a process's workers, hot tasks and waits");
  define_top(watcher, top);
  watcher.callback([&] { run_top(top); });

  CLI::App& saver =
      *app.add_subcommand("snapshot", "Save what a process has recorded so far, such as its ring");
  add_pid(saver, pid, "The process")->required();
  saver.add_option("-o,--output", snapshot_path, "The recording [snapshot.fscope]")
      ->type_name("FILE");
  saver.callback([&] { save_snapshot(*pid, snapshot_path); });

  for (const bool paused : {true, false}) {
    CLI::App& command =
        *app.add_subcommand(paused ? "pause" : "resume", paused ? "Hold a process's own recording"
                                                                : "Let a paused recording go on");
    add_pid(command, pid, "The process")->required();
    command.callback([this, paused] { set_paused(*pid, paused); });
  }
}

}  // namespace fiberscope
