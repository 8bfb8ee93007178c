// Looks at one task that may not be running, with no signal and without stopping anyone. Runs on
// the listener.
#pragma once

#include "signals/sampling.hpp"
#include "signals/stack_copies.hpp"

namespace fiberscope {

struct TaskLook {
  enum class Outcome : std::uint8_t {
    kRunning,  // The worker round accounts for it.
    kGone,     // The slot holds no task. It is watched now.
    kMoved,    // It changed under the look; the capture is a drop.
    kSettled,  // It is watched now, so the capture holds until it is reported as changed.
  };
  Outcome outcome = Outcome::kRunning;
  StateWord word;
  Capture capture{};  // Its frames are in Sampling::frames.
  SampleState state = SampleState::kParked;
  StackEnd end = StackEnd::kRoot;  // If not the walk's.
  bool stale_sticky = false;
  const char* wait_reason = nullptr;
  std::uintptr_t wait_object = 0;
  TaskId holder{};
  std::uint32_t resting_since = 0;

  // It may have finished. See SuspectStack for the two addresses; zero stands for none.
  struct Suspicion {
    std::uintptr_t returns_to;
    std::uintptr_t entry;
  };
  std::optional<Suspicion> suspicion;
};

// With `was_resting`, a task was seen there at the tick, and is counted even if it has moved on.
TaskLook look_at_task(Task& task, const StackCopies::Copy& ahead, bool was_resting,
                      Sampling& sampling);

// Whether a found task's stack has been freed or reused behind the adapters' backs.
bool has_lost_its_stack(const Task& task);

}  // namespace fiberscope
