// The recording that the process itself asks for: that of a session, or of `fiberscope record`.
//
// At most one exists at a time. Its members may be called from any thread, one call at a time.
#pragma once

#include "recording/sinks/retention.hpp"
#include "signals/listener.hpp"

namespace fiberscope {

class Run;
class SampleObserver;

class Profiler final : ListenerJob {
 public:
  // Sampling has begun when this returns. `sink` and `observer`, which may be null, must outlive
  // it. Snapshots on a stall are named after `path`. Throws UserError.
  Profiler(Settings settings, Sink& sink, const std::string& path,
           SampleObserver* observer = nullptr);
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;
  ~Profiler();

  // For the listener's own thread. Throws UserError if none is recording.
  static Profiler& current();

  // On return, no worker outside the new mask is sent another signal.
  void set_threads(ThreadMask threads);
  // Throws UserError.
  void set_alloc_interval(std::uint64_t bytes);
  void set_paused(bool paused);
  // All that the sink has, up to this moment. If `finished`, it does not look cut short. Throws
  // UserError.
  std::string snapshot(bool finished);

  // Ends the recording, and returns what cut it short, if anything did.
  std::string stop();
  // The same, waiting at most `limit`. Async-signal-safe.
  void stop_within(std::chrono::seconds limit) noexcept;

 private:
  Clock::time_point work() noexcept override;
  void conclude() noexcept override;
  template <typename Step>
  void attempt(Step step) noexcept;
  void save_if_stalled();
  void end() noexcept;
  void leave_listener();

  std::shared_ptr<Listener> listener_ = Listener::shared();
  const pid_t pid_;
  Settings settings_;
  Sink& sink_;
  DatedFiles stall_files_;
  Clock::time_point next_stall_file_;
  std::unique_ptr<Run> run_;
  std::array<char, 64> failure_{};
  bool left_ = false;
  sem_t ending_{};
  std::atomic<bool> stopping_{};
  std::atomic<bool> ended_{};
};

}  // namespace fiberscope
