#include "signals/stack_copies.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include "scheduler_hooks/adapters/found_stacks.hpp"
#include "signals/confinement.hpp"
#include "signals/worker/capture.hpp"

namespace fiberscope {
namespace {

AddressRange range_to_copy(const Task& task, StateWord word) {
  const bool is_new = word.state() == TaskState::kNew;
  if (word.state() == TaskState::kFree || word.state() == TaskState::kRunning ||
      task.is_stackless() || task.has(Task::kSharesStack)) {
    return {};
  }
  // The end of an estimated stack may lie a little beyond its memory.
  const std::uintptr_t high = task.has_estimated_stack() ? task.stack().entry_sp + 1
                              : task.has_mark()          ? task.stack_high.get() + kMarkBytes
                                                         : task.stack_high.get();
  const std::uintptr_t sp = is_new ? task.stack_high.get() : task.registers.get().sp;
  return sp != 0 && sp < high ? AddressRange{sp, std::min(high, sp + StackCopy::kMostBytes)}
                              : AddressRange{};
}

// Returns how many bytes it copied, up to the first that is not mapped.
ssize_t gather(std::span<const iovec> pieces, iovec whole) {
  // The two calls do the same here. The kernel pins each page of the remote side, which takes
  // longer than the copy, so it is faster to make the one buffer that side.
  // A sanitizer's process_vm_writev would object to a stack that has just been freed.
  return !confinement::was_under_seccomp()
             ? syscall(SYS_process_vm_writev, gettid(), pieces.data(), pieces.size(), &whole, 1, 0)
             : process_vm_readv(gettid(), &whole, 1, pieces.data(), pieces.size(), 0);
}

}  // namespace

void StackCopies::take(std::span<const Task* const> tasks) {
  copies_.resize(tasks.size());
  bytes_.resize(std::max(bytes_.size(), tasks.size() * StackCopy::kMostBytes));
  pieces_.clear();
  std::size_t total = 0;
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    Copy& copy = copies_[index];
    // Pairs with the releases in Worker::end_switch() and TaskTable::create().
    copy.word = tasks[index]->load(std::memory_order_acquire);
    const AddressRange range = range_to_copy(*tasks[index], copy.word);
    copy.memory = {range, bytes_.data() + total};
    const std::size_t size = range.high - range.low;
    if (size == 0) continue;
    prefetch_stack(range.low, range.high);
    pieces_.push_back({reinterpret_cast<void*>(range.low), size});
    total += size;
  }
  if (total == 0) return;
  const std::byte* end =
      bytes_.data() + std::max<ssize_t>(0, gather(pieces_, {bytes_.data(), total}));
  for (Copy& copy : copies_) {
    if (copy.memory.end() > end) copy.memory = {};
  }
}

}  // namespace fiberscope
