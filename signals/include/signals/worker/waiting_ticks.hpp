// The ticks of a worker in safepoint mode, from when they are counted until they get their frames.
// Runs on the listener.
#pragma once

#include <list>

#include "signals/sampling.hpp"

namespace fiberscope {

class WaitingTicks {
 public:
  explicit WaitingTicks(Sampling& sampling) : sampling_(sampling) {}

  // Ticks in a row with one task, label set and state become one sample.
  void count(const Sample& sample, const Capture& capture);
  // Those from before `when` get these frames if they are of `task`, or none.
  void record_at_safepoint(Cycles when, TaskId task, const Walk& walk,
                           std::span<const Frame> frames);
  // All of them, if they stand for at least this long.
  void record_without_frames(Clock::duration least = {});

 private:
  struct Stretch {
    Sample sample;
    TaskIdentity task;
    std::vector<std::uint64_t> labels;
  };
  void record_oldest(const Walk* walk, std::span<const Frame> frames = {});

  Sampling& sampling_;
  std::list<Stretch> stretches_;
};

}  // namespace fiberscope
