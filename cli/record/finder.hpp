// The process that searches a program's modules for switch routines, as the preload library asks.
//
// It is a process of its own because `run` leaves no other behind, and so that no file that it
// reads can take down the recording. It is nobody's child, and holds none of the command's files.
// It is sent each module's open file, and so is also the one that can keep those for later.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace fiberscope {

struct SwitchOptions {
  std::vector<std::string> named;
  bool may_patch = true;
};

class Finder {
 public:
  // Sets finder::kVariable in this process's environment. The finder ends with this object, or
  // after an exec, a few seconds after this process.
  // It keeps modules' files only if it is given `busy_paths`, which are as for KeptFiles.
  // With `fills_cache` it copies them into the cache of modules, for a run that may outlast them.
  Finder(const SwitchOptions& options, bool fills_cache,
         const std::vector<std::string>& busy_paths = {});
  Finder(const Finder&) = delete;
  Finder& operator=(const Finder&) = delete;
  ~Finder();

  // Paths that lead to the files that it keeps, among other things, while this object lives.
  [[nodiscard]] std::vector<std::string> kept_files() const;

 private:
  int leash_ = -1;
  pid_t pid_ = 0;
};

}  // namespace fiberscope
