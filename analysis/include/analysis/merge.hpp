// Several recordings as one.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

// One process's part in the whole. Its own worker and task ids are raised by the two shifts.
struct ProcessInfo {
  std::uint32_t pid = 0;
  std::string command;
  std::uint64_t start_ns = 0;
  std::uint64_t duration_ns = 0;
  std::uint32_t worker_shift = 0;
  std::uint64_t task_shift = 0;
  std::uint64_t recorded_ns = 0;  // Less than the duration if the recording filled up.
  // Only if there are several processes, whose counters may have the same names.
  std::map<std::string, std::vector<CounterValue>> counters;
  bool all_tasks = false;

  static ProcessInfo of(const Profile& profile);
};

// Null for one that has neither a worker nor a task, if there are several processes.
const ProcessInfo* process_of(std::span<const ProcessInfo> processes, const Sample& sample);

struct LoadedFile {
  std::string path;
  Profile profile;
};

struct Merged {
  Profile profile;
  std::vector<ProcessInfo> processes;  // In the order given.
};

// One recording comes back as it is. Of several, those that overlapped in time keep their places,
// and gaps are closed. Their cycle clocks need not agree, so the whole counts nanoseconds instead.
// Windows of one run, such as its rolled files, become one process. The whole's achieved rate is
// the mean of the files', by their time. Throws UserError.
Merged merge(std::vector<LoadedFile> files);

}  // namespace fiberscope
