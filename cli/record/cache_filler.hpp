// Copies modules into the cache on a thread of its own, so that the program never waits for a disk.
#pragma once

#include <array>
#include <string>

namespace fiberscope {

// It is for a process that ends by _exit, and so is never destroyed.
class CacheFiller {
 public:
  // `root` is what the program's paths begin with, seen from here.
  explicit CacheFiller(const std::string& root);

  // Takes a copy of the descriptor, unless too many are waiting.
  void offer(int file) const;

 private:
  std::array<int, 2> queue_{-1, -1};  // A pipe of descriptors.
};

}  // namespace fiberscope
