// Follows a routine that switches by copying frames, as greenlet's does.
//
// All its tasks run on the thread's own stack. The routine returns once to each task that called
// it, with that task's frames back in place, and one more time to begin a new task. So a wrapper
// keeps a ticket in its own frame, which is copied with the rest, and says whose frames came back.
// A parked task has no record: nothing tells where its frames are, or when it has ended.
#pragma once

#include "scheduler_hooks/registry/task.hpp"

namespace fiberscope {

struct CopyTicket {
  TaskId id{};
  std::uintptr_t top = 0;  // Frames above it are not the task's. Zero for the stack's first owner.
  Task* owner = nullptr;   // Whose stack it is.
  std::uintptr_t sp = 0;
};

// `ticket` is in the wrapper's frame. Async-signal-safe.
void before_copying_switch(const SavedRegisters& from, CopyTicket& ticket) noexcept;
void after_copying_switch(const CopyTicket& ticket) noexcept;

// Whether any task has begun that way.
[[gnu::visibility("hidden")]] extern constinit Relaxed<bool> any_copying_task;

}  // namespace fiberscope
