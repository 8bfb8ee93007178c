// What a program tells a recording about itself, and the allocations that were sampled.
#pragma once

#include <variant>

#include "recording/events.hpp"

namespace fiberscope {

// The phase of a thread outside the scheduler, and of foreign code on a worker.
inline constexpr std::string_view kForeignPhase = "foreign";

// A task's zones and labels, and its worker's phase. Two ids may stand for equal label sets.
struct LabelSet {
  std::string phase;               // Empty for the program's ordinary code.
  std::vector<std::string> zones;  // Outermost first.
  std::vector<std::pair<std::string, std::string>> labels;  // In the order of their keys.

  auto operator<=>(const LabelSet&) const = default;
};

// When, where and in whose name something happened.
struct EventOrigin {
  Cycles cycles{};
  TaskId task{};  // Zero on a thread that is no worker, or on a stack that is not tracked.
  std::optional<WorkerId> worker;
  std::uint32_t label_set = 0;
  StackId stack{};  // Empty if none was asked for.
  StackEnd end = StackEnd::kRoot;
};

struct MarkerField {
  std::string key;
  std::variant<std::int64_t, double, bool, std::string> value;  // A double may be NaN or infinite.
};

// An interval's `cycles` and `worker` are those of its start; its stack and label set, of its end.
struct Marker : EventOrigin {
  std::string name;
  std::optional<Cycles> until;  // Nothing for an instant.
  std::optional<WorkerId> end_worker;
  std::vector<MarkerField> fields;
};

struct CounterValue {
  Cycles cycles{};
  double value = 0;  // It holds until the next. It may be NaN or infinite.
};

// Of the EventOrigin it has only the time, the task and the worker.
struct Free : EventOrigin {
  std::uint64_t allocation = 0;
};

// One sampled allocation. It stands for weight_bytes / size allocations like it.
struct Allocation : EventOrigin {
  std::uint64_t id = 0;
  std::uint64_t size = 0;  // At least 1.
  std::uint64_t weight_bytes = 0;
  bool untracked = false;  // Its free could not be looked for, so it is neither live nor freed.
  // The reader sets these two.
  bool earlier = false;  // Made before a ring's window, at whose start it was live.
  std::optional<Free> free;
};

}  // namespace fiberscope
