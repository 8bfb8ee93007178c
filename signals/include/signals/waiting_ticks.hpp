// The ticks of a worker in safepoint mode, from when they are counted until they get their frames.
#pragma once

#include <list>

#include "signals/sampling.hpp"

namespace fiberscope {

class WaitingTicks {
 public:
  explicit WaitingTicks(Sampling& sampling) : sampling_(sampling) {}

  // Ticks in a row with one task, context and state become one sample.
  void count(const Sample& sample, const Capture& capture);
  // Those from before `when` get the frames in Sampling::frames if they are of `task`, or none.
  void record_at_safepoint(Cycles when, TaskId task, const Walk& walk);
  // All of them, if they stand for at least this long.
  void record_without_frames(Clock::duration least = {});

 private:
  struct Stretch {
    Sample sample;
    TaskIdentity task;
    std::vector<std::uint64_t> context;
  };
  void record_oldest(const Walk* walk);

  Sampling& sampling_;
  std::list<Stretch> stretches_;
};

}  // namespace fiberscope
