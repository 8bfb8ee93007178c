// The tasks of a target that has fiberscope's registry in it, with their names and waits.
#pragma once

#include "parked_tasks.hpp"

namespace fiberscope::inspect {

struct RegisteredTask {
  TaskInfo info;
  SampleState state = SampleState::kParked;
  AddressRange stack_range;
  std::optional<StackSet::Index> stack;  // Of a task that is not running, if it has frames.
  std::uint64_t sp = 0;  // Of a parked task whose scheduler does not say what it waits for.
  WaitInfo wait;
  std::uint32_t rested_ms = 0;
  bool in_doubt = false;
  bool has_moved = false;  // It woke while it was read.
};

struct Registry {
  StackSet stacks;
  std::vector<RegisteredTask> tasks;
};

// Nothing unless the target has a registry that knows of a fiber.
std::optional<Registry> read_registry(const Modules& modules, bool is_running);

}  // namespace fiberscope::inspect
