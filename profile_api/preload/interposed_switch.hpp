// A function of the C library that can switch stacks. Every program has it, so a recording lists it
// only once it has.
#pragma once

#include <atomic>

#include "collector/routine_list.hpp"
#include "recording/switch_plan.hpp"

namespace fiberscope {

class InterposedSwitch {
 public:
  // Calls the loader.
  InterposedSwitch(const char* name, SwitchKind kind);

  // Async-signal-safe. Before the constructor has run it does nothing.
  void note_use() noexcept {
    if (unlisted_.load(std::memory_order_relaxed) == nullptr) return;
    if (routine_list::Entry* entry = unlisted_.exchange(nullptr)) routine_list::add(*entry);
  }

 private:
  std::atomic<routine_list::Entry*> unlisted_;
};

}  // namespace fiberscope
