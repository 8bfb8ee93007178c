// The recording that the process itself asks for: that of a session, or of `fiberscope record`.
//
// At most one exists at a time. Its members may be called from any thread, one call at a time.
#pragma once

#include "recording/settings.hpp"
#include "recording/sink.hpp"
#include "signals/listener.hpp"

namespace fiberscope {

class Run;

class Profiler final : Duty {
 public:
  // Sampling has begun when this returns. `sink` must outlive it. Throws UserError.
  Profiler(Settings settings, Sink& sink);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  // On return, no worker outside the new mask is sent another signal.
  void set_threads(ThreadMask threads);
  // Flushes, and runs `read` while the sink stands still.
  void inspect(const std::function<void()>& read);

  // Ends the recording, and returns what cut it short, if anything did.
  std::string stop();
  // The same, waiting at most `limit`. Async-signal-safe.
  void stop_within(std::chrono::seconds limit) noexcept;

 private:
  Clock::time_point work() noexcept override;
  void conclude() noexcept override;
  template <typename Step>
  void attempt(Step step) noexcept;
  void end() noexcept;
  void leave_listener();

  std::shared_ptr<Listener> listener_ = Listener::shared();
  Settings settings_;
  Sink& sink_;
  std::unique_ptr<Run> run_;
  std::array<char, 64> failure_{};
  bool left_ = false;
  sem_t ending_{};
  std::atomic<bool> stopping_{};
  std::atomic<bool> ended_{};
};

}  // namespace fiberscope
