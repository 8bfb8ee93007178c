// Keeps the files of a program's modules open until `record` has looked up its names, so that they
// can be read even if they were deleted or replaced meanwhile, or never had a path.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace fiberscope {

class KeptFiles {
 public:
  // An open file keeps its file system from being unmounted, which the program may want to do. So
  // a file with a path is kept only on the mounts of these paths, which are in use anyway.
  explicit KeptFiles(const std::vector<std::string>& busy_paths);

  // Keeps a copy of the descriptor until this process ends, if that is harmless and there is room.
  void offer(int file);

 private:
  std::set<std::string> mounts_;
  std::vector<int> kept_;
};

}  // namespace fiberscope
