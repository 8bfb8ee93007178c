// Plain records that change how others are read, and have no list of their own in a Profile.
// recording.proto says what each means.
#pragma once

#include <tuple>

#include "recording/events.hpp"

namespace fiberscope {

struct SpawnStack {
  using Schema = field::spawn_stack::Schema;
  TaskId task{};
  StackId stack{};
};

struct Retraction {
  using Schema = field::retraction::Schema;
  Cycles cycles{};
  TaskId task{};
  std::optional<WorkerId> worker;

  bool operator<(const Retraction& other) const {
    return std::tie(cycles, task, worker) < std::tie(other.cycles, other.task, other.worker);
  }
};

struct WindowRecord {
  using Schema = field::window::Schema;
  std::uint64_t from_ns = 0;
  std::uint64_t attempts_left_out = 0;
  std::uint64_t last_ns = 0;
};

struct EndingRecord {
  using Schema = field::ending::Schema;
  int signal = 0;
};

struct VerdictOnStack {
  using Schema = field::verdict::Schema;
  std::uint64_t stack = 0;    // The file's id for it.
  std::uint64_t verdict = 0;  // A SuspectStack::Verdict, or one that a later release added.
};

}  // namespace fiberscope
