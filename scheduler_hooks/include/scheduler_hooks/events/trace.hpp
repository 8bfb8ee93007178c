// Logs switches, wake-ups, creations and ends, while the listener asks for them.
#pragma once

#include "scheduler_hooks/registry/task.hpp"

namespace fiberscope {

struct Worker;

namespace trace {

inline constexpr std::uint8_t kEverything = 1;
inline constexpr std::uint8_t kSpawnStacks = 2;
inline constexpr std::uint8_t kLoggedEnds = 4;  // The ends of tasks that other events named.
[[gnu::visibility("hidden")]] extern constinit Relaxed<std::uint8_t> wanted;

inline bool is_on() noexcept { return (wanted.get() & kEverything) != 0; }
inline bool wants_creations() noexcept {
  return (wanted.get() & (kEverything | kSpawnStacks)) != 0;
}
inline bool wants_end_of(const Task& task) noexcept {
  return wants_creations() || ((wanted.get() & kLoggedEnds) != 0 && task.has(Task::kInLog));
}

void log_switch(Worker& worker, const Task* arrived, Task* left, TaskState leave_as) noexcept;
void log_wake(const Task& task) noexcept;
void log_creation(Task& task, const SavedRegisters& from) noexcept;
void log_end(const Task& task) noexcept;

}  // namespace trace
}  // namespace fiberscope
