#include "collector/capture.hpp"

#include <algorithm>

namespace fiberscope {

StackBounds bounds_of(const Task& task, AddressRange alternate) noexcept {
  const TaskStack stack = task.stack();
  if (!task.has_estimated_stack()) return {{stack.low, stack.high}, stack.entry_sp, alternate};
  const std::uintptr_t low = stack.high - std::min(stack.high, Task::kLargestStack);
  return {{low, stack.high}, stack.entry_sp, alternate, true};
}

}  // namespace fiberscope
