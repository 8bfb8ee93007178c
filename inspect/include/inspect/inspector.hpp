// Makes recordings of a program from outside, with no help from it and no code put into it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>

#include "recording/settings.hpp"

namespace fiberscope::inspect {

// A recording whose frames have no names yet. The files that have them can be read from here for as
// long as this lives.
struct Inspection {
  std::string recording;
  std::vector<std::string> notes;                     // Warnings, to be stored with the names.
  std::map<std::uint32_t, std::string> module_files;  // By module id.
  std::string root;  // What the program's own paths begin with, seen from here.
  std::shared_ptr<const void> open_files;
  pid_t pid = 0;  // Of a live process, as it is known here.
};

struct CoreOptions {
  std::string program;  // In place of the path that the core file has.
  std::string sysroot;
};

// All of these throw UserError.

// Every thread and parked task at one moment.
Inspection inspect_core(const std::string& path, const CoreOptions& options);
Inspection inspect_process(pid_t pid);

class ProcessSampler {
 public:
  explicit ProcessSampler(pid_t pid);
  ~ProcessSampler();

  // It ends early when `is_interrupted` says so, or with the process. Of the settings, it heeds the
  // rate, the threads, the depth, the size limit, `all_tasks` and the task budget.
  Inspection record(const Settings& settings, std::chrono::nanoseconds duration,
                    const std::function<bool()>& is_interrupted);
  [[nodiscard]] bool is_gone() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace fiberscope::inspect
