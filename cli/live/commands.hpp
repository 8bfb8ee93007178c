// The commands for live processes. Each throws UserError.
#pragma once

#include "../reading.hpp"
#include "../record/record.hpp"
#include "../serve/serve.hpp"

namespace fiberscope {

struct RunOptions {
  std::vector<std::string> program;
  int report_signal = 0;
  bool alloc = false;
  SwitchOptions switches;
  std::optional<ServeOptions> serving;
};
// Becomes the program.
[[noreturn]] void run_program(const RunOptions& options);

// Without a duration, until it is interrupted or the process ends.
void record_live(pid_t pid, std::optional<std::uint64_t> duration_ns, const RecordOptions& options);

void save_snapshot(pid_t pid, const std::string& path);
void set_paused(pid_t pid, bool paused);

struct MomentOptions {
  std::optional<pid_t> pid;
  std::string program;  // These two are for a core file.
  std::string sysroot;
  std::string save_as;
  bool has_time = false;  // A moment was chosen with --at.
};
// Throws UserError.
ReadFrom moment_source(const MomentOptions& options, const Source& source);
// As show(). In place of recordings there may be a live process, or one core file.
void show_moment(const MomentOptions& options, const Source& source, const Printer& print);

struct TopOptions {
  pid_t pid = 0;
  std::uint64_t interval_ns = 1'000'000'000;
  std::size_t count = std::string::npos;
};
void run_top(const TopOptions& options);

}  // namespace fiberscope
