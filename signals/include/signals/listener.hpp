// The one profiler thread: it ticks, takes the rounds and writes the recording.
//
// At most one exists at a time. Its members may be called from any thread, one call at a time.
// The listener never waits for a caller; callers wait for it.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <atomic>
#include <functional>

#include "recording/chunk.hpp"
#include "recording/settings.hpp"
#include "recording/sink.hpp"

namespace fiberscope {

class Run;

class Listener {
 public:
  // Sampling has begun when this returns. `sink` must outlive the listener. Throws UserError.
  Listener(Settings settings, Sink& sink);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // On return, no worker outside the new mask is sent another signal.
  void set_threads(ThreadMask threads);
  // Flushes, and runs `read` while the sink stands still.
  void inspect(const std::function<void()>& read);

  // Ends the recording and joins the thread.
  void stop();
  // The same without the join, waiting at most `limit`. Async-signal-safe. Whether it has ended.
  bool stop_within(std::chrono::seconds limit) noexcept;

  // After a stop: what did not fit, and what cut the run short, if anything did.
  [[nodiscard]] const FileHeader& header() const { return header_; }
  [[nodiscard]] const std::string& failure() const { return failure_; }

  // In a forked child, where the listener's thread does not exist. Leak the object, and call this.
  static void forget_after_fork() noexcept;

 private:
  using Command = std::function<void(Run&)>;

  void main() noexcept;
  void serve(Run& run);
  void call(const Command& command);

  Settings settings_;
  Sink& sink_;
  FileHeader header_;
  std::string failure_;
  std::optional<pthread_t> thread_;
  pid_t tid_ = 0;
  sem_t doorbell_{};
  sem_t reply_{};
  std::atomic<const Command*> command_{};
  std::atomic<bool> stopping_{};
  std::atomic<bool> ended_{};
};

}  // namespace fiberscope
