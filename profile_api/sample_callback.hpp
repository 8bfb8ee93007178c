// Shows samples to a function of the program's, on a thread of its own. That thread shares the
// program's descriptors, and nobody waits for it until the end.
#pragma once

#include <semaphore.h>

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "signals/sample_observer.hpp"

namespace fiberscope {

class SampleCallback final : public SampleObserver {
 public:
  // Returns whether it succeeded. Throws UserError if the thread cannot be started.
  using Function = std::function<bool(const ShownSample&)>;
  explicit SampleCallback(Function function);
  SampleCallback(const SampleCallback&) = delete;
  SampleCallback& operator=(const SampleCallback&) = delete;
  // Waits for the call that is under way.
  ~SampleCallback();
  static bool is_its_thread() noexcept;

  void offer(const std::function<ShownSample()>& make) override;
  void collect(const OnFailure& failed) override;
  void finish(const OnFailure& failed) override;
  [[nodiscard]] std::uint64_t missed() const override { return missed_; }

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
