// What /metrics serves, in Prometheus's text format.
#pragma once

#include "feed.hpp"

namespace fiberscope {

class Metrics {
 public:
  // The heaviest that are met first get series of their own, and all others share "(other)".
  static constexpr std::size_t kMostKinds = 50;

  void add(ProcessKey process, const Profile& profile);
  // Its tasks and memory count no longer.
  void forget(ProcessKey process) { processes_.erase(process); }
  void count_missed_cuts(std::size_t count) { missed_cuts_ += static_cast<double>(count); }
  // `left_out` is the number of processes beyond the limit.
  [[nodiscard]] std::string text(std::size_t left_out) const;

 private:
  // By a series' labels, as they are written.
  using Series = std::map<std::string, double>;
  struct OfProcess {
    Series task_ns;  // These two are of the latest parts.
    std::uint64_t duration_ns = 0;
    std::uint64_t memory_bytes = 0;
    std::optional<std::uint64_t> listener_ns;  // In all its life.
    std::set<std::pair<WorkerId, TaskId>> unfinished_stalls;
  };

  std::string kind_label(const std::string& kind);
  void add_tasks(OfProcess& process, const Profile& profile);
  void add_stalls(OfProcess& process, const Profile& profile);

  std::set<std::string> kinds_;
  std::map<ProcessKey, OfProcess> processes_;
  Series task_seconds_;
  Series ready_seconds_;
  Series stalls_;
  Series stall_seconds_;
  Series dropped_;
  Series dropped_seconds_;
  double samples_ = 0;
  double lost_allocations_ = 0;
  double missed_cuts_ = 0;
  double listener_seconds_ = 0;
};

}  // namespace fiberscope
