// Runs the program under the preload library, and stands in for it towards whoever started us.
//
// It forks by hand because uv_spawn resets the signal mask and ignored signals, and the program
// must start as it would without us.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>

#include "missed_processes.hpp"
#include "recording/settings.hpp"

namespace fiberscope {

// Adds to this process's environment.
void preload(const std::filesystem::path& library, bool first = false);

// What a profiled program is given. The constructor throws UserError if one is missing.
class Libraries {
 public:
  explicit Libraries(bool with_alloc);
  void preload_all() const;

 private:
  std::string profiler_;
  std::string alloc_;
};
// Returns only if it fails, with an errno value for throw_cannot_run().
int become_program(const std::string& executable, std::vector<std::string> arguments);
[[noreturn]] void throw_cannot_run(const std::string& executable, int error);

struct Outcome {
  pid_t pid = 0;
  int status = 0;                      // As a shell would give it.
  std::map<pid_t, int> fatal_signals;  // Of the program, and of the orphans that came to us.
  std::vector<MissedProcess> missed;
};

// Returns when the program has ended, and what it left behind has ended too or had a second to.
// Throws UserError if it could not be started.
Outcome run_child(const std::string& executable, const std::vector<std::string>& arguments,
                  const Libraries& libraries, RecordRequest request);

}  // namespace fiberscope
