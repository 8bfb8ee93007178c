#include "recording/profile.hpp"

#include <algorithm>

namespace fiberscope {

Loss Counts::all_dropped() const {
  Loss total;
  for (const Loss& loss : dropped) {
    total.count += loss.count;
    total.weight_ns += loss.weight_ns;
  }
  return total;
}

const LoadedFunction* Profile::loaded_function(Location location) const {
  const auto after = loaded_functions.upper_bound(location);
  if (after == loaded_functions.begin()) return nullptr;
  const LoadedFunction& function = std::prev(after)->second;
  const bool covers =
      function.module == location.module && location.address - function.address < function.size;
  return covers ? &function : nullptr;
}

const TaskInfo& Profile::task(TaskId id) const {
  static const TaskInfo kBlank;
  const auto found = tasks.find(id);
  return found == tasks.end() ? kBlank : found->second;
}

const WorkerInfo& Profile::worker(WorkerId id) const {
  static const WorkerInfo kBlank;
  const auto found = workers.find(id);
  return found == workers.end() ? kBlank : found->second;
}

const LabelSet& Profile::label_set(std::uint32_t id) const {
  static const LabelSet kBlank;
  const auto found = label_sets.find(id);
  return found == label_sets.end() ? kBlank : found->second;
}

std::string_view Profile::phase(std::uint32_t label_set_id, std::optional<WorkerId> on) const {
  const std::string& given = label_set(label_set_id).phase;
  return given.empty() && on && worker(*on).foreign ? kForeignPhase : given;
}

const std::string& Profile::task_name(TaskId id) const {
  const TaskInfo& info = task(id);
  return info.is_thread && info.sticky_worker ? worker(*info.sticky_worker).name : info.name;
}

std::uint64_t Profile::time_ns(Cycles cycles) const {
  if (clock.empty()) return 0;
  const auto after =
      std::ranges::upper_bound(clock, cycles, {}, &decltype(clock)::value_type::first);
  if (after == clock.begin()) return after->second;
  const auto before = std::prev(after);
  if (after == clock.end()) return before->second;
  const auto since = [&](Cycles later) {
    return static_cast<std::uint64_t>(later) - static_cast<std::uint64_t>(before->first);
  };
  __extension__ using Wide = unsigned __int128;
  return before->second + static_cast<std::uint64_t>(Wide{after->second - before->second} *
                                                     since(cycles) / since(after->first));
}

std::uint64_t Profile::duration_ns() const {
  return std::max(status.time_ns, header.lost_until_ns);
}

double Profile::achieved_hz() const {
  if (status.rounds <= status.rounds_paused) return 0;
  return 1e9 / static_cast<double>(header.period_ns) * static_cast<double>(status.rounds_taken) /
         static_cast<double>(status.rounds - status.rounds_paused);
}

}  // namespace fiberscope
