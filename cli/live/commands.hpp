// The commands for live processes. Each throws UserError.
#pragma once

#include "../reading.hpp"
#include "../record/record.hpp"

namespace fiberscope {

struct RunOptions {
  std::vector<std::string> program;
  int report_signal = 0;
  bool alloc = false;
  SwitchOptions switches;
};
// Becomes the program.
[[noreturn]] void run_program(const RunOptions& options);

// Without a duration, until it is interrupted or the process ends.
void record_live(pid_t pid, std::optional<std::uint64_t> duration_ns, const RecordOptions& options);

void save_snapshot(pid_t pid, const std::string& path);
void set_paused(pid_t pid, bool paused);

// As show(), for a snapshot of the process.
void show_live(pid_t pid, const Source& source, const Printer& print);

struct TopOptions {
  pid_t pid = 0;
  std::uint64_t interval_ns = 1'000'000'000;
  std::size_t count = std::string::npos;
};
void run_top(const TopOptions& options);

}  // namespace fiberscope
