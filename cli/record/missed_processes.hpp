// Finds the descendants of `record` that the preload library did not get into, and words the
// advice.
//
// Such a process cannot report itself, so `record` looks through /proc while it waits. A process
// counts only if two looks, 0.1 s apart, find it so: that leaves out a script's brief helpers.
#pragma once

#include <chrono>
#include <map>
#include <set>
#include <vector>

#include "process_entry.hpp"

namespace fiberscope {

class MissedProcessWatch {
 public:
  using Clock = std::chrono::steady_clock;

  // Returns how long it is until the next look.
  Clock::duration look_if_due();
  // In the order in which they were found.
  [[nodiscard]] const std::vector<MissedProcess>& missed() const { return missed_; }

 private:
  struct Descendant {
    std::string image;  // Changes with each exec.
    Clock::time_point first_seen;
    std::optional<MissedProcess> suspected;
  };

  void look();
  Descendant examine(pid_t pid, const std::string& image);

  const Clock::time_point start_ = Clock::now();
  Clock::time_point next_look_ = start_ + std::chrono::milliseconds(10);
  Clock::duration cost_{};     // The processor time of all looks so far.
  std::set<pid_t> unrelated_;  // These can never become descendants, and are not read again.
  std::map<pid_t, Descendant> descendants_;
  std::vector<MissedProcess> missed_;
};

// Lines for the user: for each obstacle, which processes it kept out and what to do about it.
std::vector<std::string> explain(const std::vector<MissedProcess>& missed);

}  // namespace fiberscope
