// Shows samples to a function of the program's, on a thread of its own. That thread shares the
// program's descriptors, and nobody waits for it until the end.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "recording/annotations.hpp"
#include "scheduler_hooks/spin.hpp"

namespace fiberscope {

struct ShownSample {
  Sample sample;
  std::uint64_t time_ns = 0;
  std::uint32_t tid = 0;
  std::uint64_t task_pointer = 0;
  std::string task_name;
  std::vector<std::uintptr_t> stack;
  Context context;
  bool failed = false;
};

class SampleCallback {
 public:
  // Returns whether it succeeded. Throws UserError if the thread cannot be started.
  using Function = std::function<bool(const ShownSample&)>;
  explicit SampleCallback(Function function);
  SampleCallback(const SampleCallback&) = delete;
  SampleCallback& operator=(const SampleCallback&) = delete;
  // Waits for the call that is under way.
  ~SampleCallback();
  static bool is_its_thread() noexcept;

  // The rest are for the listener. offer(make) counts a miss instead if the queue is full.
  template <typename Make>
  void offer(Make make) {
    const std::uint64_t offered = offered_.load();
    if (offered - collected_ == queue_.size()) return static_cast<void>(++missed_);
    queue_[offered % queue_.size()] = std::make_unique<ShownSample>(make());
    offered_.store(offered + 1);
  }
  // Wakes the thread for what has been offered, and passes on the samples that it has failed on.
  void collect(const std::function<void(const Sample&)>& failed);
  // The same, after waiting a second at most. What has not been shown by then is missed.
  void finish(const std::function<void(const Sample&)>& failed);
  [[nodiscard]] std::uint64_t missed() const { return missed_; }

 private:
  void main() noexcept;

  Function function_;
  // Positions in the queue: collected_ <= shown_ <= offered_.
  std::vector<std::unique_ptr<ShownSample>> queue_{std::size_t{1} << 15};
  std::atomic<std::uint64_t> offered_{};
  std::atomic<std::uint64_t> shown_{};
  std::uint64_t collected_ = 0;
  std::uint64_t announced_ = 0;
  std::uint64_t missed_ = 0;
  std::atomic<bool> stopping_{};
  sem_t doorbell_{};
  pthread_t thread_{};
};

}  // namespace fiberscope
