// What a recording did not see of its program's switches, why, and what to do about it.
#pragma once

#include "recording/profile.hpp"

namespace fiberscope {

// Of the whole recording, whatever the filters.
struct SwitchCoverage {
  explicit SwitchCoverage(const Profile& profile);

  bool any_followed = false;  // Some fiber was announced, or some switch was followed.
  bool parked_unlisted = false;
  // No switch is seen from outside, and parked tasks are found in memory instead.
  bool from_outside = false;
  bool read_everything = true;  // From outside: no memory and no module was missing.
  // Time on workers. The first two are of the running state alone, and count dropped samples.
  std::uint64_t running_ns = 0;
  std::uint64_t unfollowed_running_ns = 0;
  std::uint64_t all_ns = 0;
  std::uint64_t unfollowed_ns = 0;
  std::uint64_t unknown_stack_ns = 0;  // Dropped for that reason.

  // A few such drops come from signal handlers on stacks of their own, and say nothing of fibers.
  [[nodiscard]] bool drops_unknown_stacks() const { return unknown_stack_ns > running_ns / 100; }
  [[nodiscard]] bool missed_switches() const {
    return unfollowed_ns != 0 || drops_unknown_stacks();
  }
  // Whether a task that is not in the recording can be taken not to exist.
  [[nodiscard]] bool knows_every_task() const {
    return any_followed && !parked_unlisted &&
           (from_outside ? read_everything : !missed_switches());
  }
};

// How the sentence about a recording with threads only begins.
inline constexpr std::string_view kNoFiberSeen = "no fiber was seen";

// Sentences that each give a cause and the next step, in lower case and with no full stop at the
// end. Pass them through printable() before they reach a terminal.
std::vector<std::string> blind_spots_of(const Profile& profile);

}  // namespace fiberscope
