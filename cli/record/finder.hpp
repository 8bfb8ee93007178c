// The process that searches a program's modules for switch routines, as the preload library asks.
//
// It is a process of its own because `run` leaves no other behind, and so that no file that it
// reads can take down the recording. It is nobody's child, and holds none of the command's files.
#pragma once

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
  explicit Finder(const SwitchOptions& options);
  Finder(const Finder&) = delete;
  Finder& operator=(const Finder&) = delete;
  ~Finder();

 private:
  int leash_ = -1;
};

}  // namespace fiberscope
