// The process's one profiler thread, and the jobs that it does in turn: the process's own
// recording, and the control server.
//
// Any thread may start it, wake it and call() it. It never waits for a caller; callers wait for it.
// It runs for as long as anyone holds it. In a forked child its thread does not exist, and whatever
// holds it must be leaked.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>

#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

// Its members are called on the listener's thread.
class ListenerJob {
 public:
  // Returns when it next has something to do. It may be called sooner.
  virtual Clock::time_point work() noexcept = 0;
  // The process is about to end.
  virtual void conclude() noexcept = 0;

 protected:
  ~ListenerJob() = default;
};

// Whether it was posted in time. Async-signal-safe, and no cancellation point.
bool wait_for_post(sem_t& semaphore, Clock::time_point deadline) noexcept;

class Listener {
 public:
  // Starts the thread, unless it is running. Throws UserError.
  static std::shared_ptr<Listener> shared();
  static void reset_after_fork() noexcept;

  Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // Runs it on the listener's thread, between jobs unless a job calls this. What it throws is
  // thrown here.
  void call(const std::function<void()>& command);
  // Async-signal-safe.
  static void wake() noexcept { sem_post(&doorbell_); }

  // False in the child of a vfork or of a bare clone. It needs no call that a seccomp policy lacks.
  [[nodiscard]] bool is_of_this_process() const noexcept;

  // These are for its own thread.
  void add(ListenerJob& job) { jobs_.push_back(&job); }
  void remove(ListenerJob& job) { std::erase(jobs_, &job); }
  [[nodiscard]] bool has_own_descriptors() const { return own_descriptors_; }
  [[nodiscard]] Clock::time_point started() const { return started_; }

 private:
  void main() noexcept;
  void handle_request() noexcept;
  void end_process_if_alone() noexcept;

  const Clock::time_point started_ = Clock::now();
  pthread_t thread_{};
  pid_t tid_ = 0;
  clockid_t cpu_clock_ = 0;
  bool own_descriptors_ = false;
  std::vector<ListenerJob*> jobs_;

  std::mutex callers_;
  // Never destroyed, since a thread that starts may post it at any time.
  static inline sem_t doorbell_{};
  sem_t reply_{};
  std::atomic<const std::function<void()>*> command_{};
  std::exception_ptr thrown_;
  std::atomic<bool> stopping_{};
};

}  // namespace fiberscope
