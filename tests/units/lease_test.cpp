// The lease on a parked task's stack, with the real signal handler and a walk that never ends.
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <thread>

#include "scheduler_hooks/registry/task_table.hpp"
#include "signals/handler.hpp"

namespace fiberscope {
namespace {

// If the walk goes on after its task has ended, it reads unmapped memory and the test crashes.
TEST(Lease, EndingATaskRevokesTheWalkOfItsStack) {
  constexpr std::size_t kStackBytes = 4096;
  handler::install(SIGURG);
  for (int repeat = 0; repeat < 50; ++repeat) {
    void* const stack = mmap(nullptr, kStackBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(stack, MAP_FAILED);
    Task& task = *task_table.create({}, {}, 0);
    std::atomic<bool> walking = false;
    bool finished = true;
    std::thread listener([&] {
      handler::begin_listening();
      const handler::RevocableScope scope(true);
      finished = handler::revocably([&] {
        stack_lease.acquire(task, handler::lease_holder());
        while (*static_cast<const volatile char*>(stack) == 0) walking = true;
      });
      stack_lease.release();
      handler::end_listening();
    });
    while (!walking) std::this_thread::yield();
    task_table.end(task);
    munmap(stack, kStackBytes);
    listener.join();
    ASSERT_FALSE(finished);
  }
}

}  // namespace
}  // namespace fiberscope
