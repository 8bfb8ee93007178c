// For the tests that CI also runs under ThreadSanitizer. Their threads share as little as they can
// outside the library, because whatever orders two threads hides the races between them.
#pragma once

#include <fiberscope/hooks.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <fiberscope/session.hpp>
#include <thread>

#include "recording/profile.hpp"

namespace fiberscope {

template <typename Body>
void on_three_threads(Body body) {
  std::array<std::jthread, 3> threads;
  for (unsigned index = 0; index < threads.size(); ++index) {
    threads[index] = std::jthread(body, index);
  }
}

inline fiberscope_task* create_task(const char* name) {
  const fiberscope_task_info info{.size = sizeof info, .name = name};
  return fiberscope_task_create(&info);
}

// Calls the hooks of a switch to the task and back. ThreadSanitizer could not follow a real one.
inline void pretend_to_run(fiberscope_task* task) {
  for (fiberscope_task* next : {task, static_cast<fiberscope_task*>(nullptr)}) {
    fiberscope_switch_begin();
    fiberscope_switch_context(nullptr, nullptr, nullptr);
    fiberscope_switch_end(next);
  }
}

inline Profile profile_of(const Recording& recording) {
  std::size_t size = 0;
  const void* bytes = fiberscope_recording_bytes(recording.handle(), &size);
  return read_profile({static_cast<const char*>(bytes), size});
}

// While it lives, workers named "churn" start, run tasks, sleep, spin and exit, one after another.
class ChurningWorkers {
 public:
  ~ChurningWorkers() {
    stop_.store(true, std::memory_order_relaxed);
    parent_.join();
  }

 private:
  static void live_briefly() {
    using namespace std::chrono_literals;
    fiberscope_worker_start("churn");
    for (int turn = 0; turn < 20; ++turn) {
      fiberscope_task* task = create_task("brief");
      pretend_to_run(task);
      // ThreadSanitizer holds a signal back until the next call of the C library, such as this.
      const auto until = std::chrono::steady_clock::now() + 300us;
      while (std::chrono::steady_clock::now() < until) {
      }
      if (turn % 4 == 0) std::this_thread::sleep_for(300us);
      fiberscope_task_end(task);
    }
  }

  std::atomic<bool> stop_ = false;
  std::thread parent_{[this] {
    while (!stop_.load(std::memory_order_relaxed)) std::thread(live_briefly).join();
  }};
};

}  // namespace fiberscope
