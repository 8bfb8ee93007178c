// Whoever wants to see each sample as it is recorded. The listener makes all of these calls, and
// none of them may keep it waiting.
#pragma once

#include <functional>

#include "recording/annotations.hpp"
#include "signals/sampling.hpp"

namespace fiberscope {

// A sample with all that it refers to, so that it can be read on another thread.
struct ShownSample {
  Sample sample;
  std::uint64_t time_ns = 0;
  std::uint32_t tid = 0;
  std::uint64_t task_pointer = 0;
  std::string task_name;
  std::vector<std::uintptr_t> stack;
  LabelSet labels;
  bool failed = false;
};

// `worker` is null for a task that is on none.
ShownSample to_shown_sample(Sampling& sampling, const Sample& sample, const Capture& capture,
                            std::span<const Frame> frames, const WorkerInfo* worker);

class SampleObserver {
 public:
  using OnFailure = std::function<void(const Sample&)>;

  // Calls make() unless it is too far behind, in which case it counts a miss.
  virtual void offer(const std::function<ShownSample()>& make) = 0;
  // Ends a batch of offers, and passes on the samples that it has failed on so far.
  virtual void collect(const OnFailure& failed) = 0;
  // The same at the end, when it may wait a second. What it has not seen by then is missed.
  virtual void finish(const OnFailure& failed) = 0;
  [[nodiscard]] virtual std::uint64_t missed() const = 0;

 protected:
  ~SampleObserver() = default;
};

}  // namespace fiberscope
