// A small M:N scheduler: tasks on Boost.Context, a libuv loop for each worker, and work stealing.
// It shows where a scheduler calls the hooks; search scheduler.cpp for "fiberscope_".
#pragma once

#include <uv.h>

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>

namespace green {

struct Task;

struct TaskOptions {
  const char* name = nullptr;
  std::optional<unsigned> pinned_to{};  // A worker. Other tasks go to whichever is free.
  std::size_t stack_bytes = std::size_t{128} << 10;  // Below 64 KiB, it has no guard page.
};

// Runs `first` as a task, and returns when every task has ended. The calling thread is worker 0.
void run(unsigned workers, std::function<void()> first);

// The rest is for tasks.
void spawn(const TaskOptions& options, std::function<void()> body);
void yield();

Task& this_task();
// That of the worker which runs the caller. The caller may be on another after any wait.
uv_loop_t& this_loop();

// Waits for wake(). `held` is unlocked once the task is off its stack, so a waker that takes the
// same mutex cannot come too early. A callback of this_loop() cannot either, and needs none.
void park(const char* reason, const void* object, std::mutex* held = nullptr,
          Task* holder = nullptr);
void wake(Task& task);
// What the parked task waits on has changed hands.
void set_holder(Task& waiter, Task& holder);

}  // namespace green
