// Writes each sampled allocation of a recording, and after it exactly one free if it is freed. The
// events come through the rings of different threads, so in any order, and some may be lost.
#pragma once

#include <unordered_map>

#include "collector/cycle_clock.hpp"
#include "recording/format/writer.hpp"

namespace fiberscope {

class AllocationLedger {
 public:
  explicit AllocationLedger(Writer& writer) : writer_(writer) {}

  void add(const Allocation& allocation, std::uint64_t slot);
  void add(const Free& free);
  void note_lost_frees() {
    owes_audit_ = true;
    last_loss_ = Clock::now();
  }
  // Call it after each pass over the rings.
  void settle(CycleClock& clock);
  // If the events of frees were lost, writes a free for each block that has left the sampler's
  // table of live ones. Those frees have no task, and are stamped now.
  void audit(CycleClock& clock);

 private:
  bool match(const Free& free);

  Writer& writer_;
  std::unordered_map<std::uint64_t, std::uint64_t> live_;  // The slot of each id.
  // A free's allocation was logged before it, so it comes in the same pass or the next.
  std::vector<Free> unmatched_;
  std::size_t from_last_pass_ = 0;  // How many of those came in the pass before.
  bool owes_audit_ = false;
  Clock::time_point last_loss_;
  Clock::time_point next_audit_;
};

}  // namespace fiberscope
