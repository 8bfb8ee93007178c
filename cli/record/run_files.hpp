// The files that the processes of one `record` wrote: FILE, FILE.PID for each other process, and
// FILE.PID-N or FILE.PID.PID-N for what a process was before an exec.
#pragma once

#include "analysis/symbolize.hpp"
#include "child.hpp"

namespace fiberscope {

struct RunFile {
  std::string path;
  std::uint32_t pid = 0;
  std::string command;
  std::uint64_t fibers = 0;
  std::uint64_t duration_ns = 0;
  std::uint64_t running_ns = 0;
  bool finished = false;
  bool still_written = false;
};

// Adds symbols to each finished file, removes those that hold nothing of interest, and gives the
// name `path` to that of the real program, which comes first in the result.
std::vector<RunFile> finish_run_files(const std::string& path, std::uint64_t run,
                                      const Outcome& outcome, const SymbolOptions& symbols);

// Adds symbols to the run's files of one kind of DatedFiles, and returns their paths in order.
std::vector<std::string> finish_dated_files(const std::string& path, std::uint64_t run,
                                            std::string_view kind, const SymbolOptions& symbols);

}  // namespace fiberscope
