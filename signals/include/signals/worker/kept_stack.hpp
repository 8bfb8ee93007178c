// Stacks of a worker, for rounds that they were not taken in. Runs on the listener.
#pragma once

#include <vector>

#include "collector/capture.hpp"

namespace fiberscope {

// A stack in memory that is about to be used again, and when it was taken.
struct Answer {
  const Capture& capture;
  std::span<const Frame> frames;
  Cycles cycles;
  std::optional<Round> round{};  // If it has been recorded before.
};

// A copy of one.
class KeptStack {
 public:
  KeptStack() = default;
  explicit KeptStack(const Answer& answer) { keep(answer); }

  void keep(const Answer& answer) {
    capture_ = answer.capture;
    const auto frames = answer.frames.first(answer.capture.walk.depth);
    frames_.assign(frames.begin(), frames.end());
    labels_.assign(answer.capture.labels.begin(), answer.capture.labels.end());
    cycles_ = answer.cycles;
    round_ = answer.round;
  }
  [[nodiscard]] bool empty() const { return cycles_ == Cycles{}; }
  [[nodiscard]] TaskId task() const { return capture_.task.id; }
  [[nodiscard]] Cycles cycles() const { return cycles_; }
  // Valid until this one changes or moves.
  [[nodiscard]] Answer answer() {
    capture_.labels = labels_;
    // No two samples of a worker have one stamp.
    cycles_ = Cycles{static_cast<std::uint64_t>(cycles_) + 1};
    return {capture_, frames_, cycles_, round_};
  }

 private:
  Capture capture_;
  std::vector<Frame> frames_;
  std::vector<std::uint64_t> labels_;
  Cycles cycles_{};
  std::optional<Round> round_;
};

}  // namespace fiberscope
