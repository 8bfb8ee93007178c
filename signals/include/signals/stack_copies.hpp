// Copies of many parked stacks, all made by one system call. Runs on the listener.
//
// A parked task can end, and its stack be unmapped, at any moment. So its stack is never read in
// place, and the program never has to wait for the listener.
#pragma once

#include <sys/uio.h>

#include <vector>

#include "scheduler_hooks/registry/task.hpp"
#include "signals/stack_copy.hpp"

namespace fiberscope {

class StackCopies {
 public:
  struct Copy {
    StateWord word;  // The task's, from before the copy. That is of no use once this has changed.
    StackCopy memory;
  };

  // Copies the innermost frames of those tasks that are not running.
  void take(std::span<const Task* const> tasks);
  [[nodiscard]] const Copy& operator[](std::size_t index) const { return copies_[index]; }

 private:
  std::vector<Copy> copies_;
  std::vector<iovec> pieces_;
  std::vector<std::byte> bytes_;
};

}  // namespace fiberscope
