#include "moment.hpp"

#include <algorithm>

#include "table.hpp"

namespace fiberscope {
namespace {

// A process that has the profiler in it answers `tasks` with an ordinary recording of one tick.
bool is_one_moment(const Selection& selection) {
  const Profile& profile = selection.profile();
  return selection.processes().size() == 1 && profile.run.all_tasks && !profile.run.trace &&
         profile.allocations.empty() && profile.status.rounds_taken == 1 &&
         !selection.filter().has_time_range();
}

}  // namespace

Moment::Moment(const Selection& selection) : exists_(is_one_moment(selection)) {
  if (!exists_) return;
  snapshot_ = snapshot_tasks(selection, std::nullopt);
  groups_ = snapshot_.groups;
  std::ranges::copy(snapshot_.doubtful_groups, std::back_inserter(groups_));
}

std::vector<const Sample*> Moment::samples() const {
  std::vector<const Sample*> all;
  for (const TaskGroup& group : groups_) {
    all.push_back(group.example);
    std::ranges::remove_copy(group.samples, std::back_inserter(all), group.example);
  }
  return all;
}

void Moment::write(Json& json) const {
  write_table(json, "moment", groups_, [](auto& table) {
    table.numbers("samples", [](const TaskGroup& group) { return group.samples.size(); });
    table.numbers("longestWait", &TaskGroup::longest_wait_ns);
    table.numbers("inDoubt", [](const TaskGroup& group) { return group.example->in_doubt; });
    table.numbers("crashed", [](const TaskGroup& group) {
      return std::ranges::any_of(group.samples, &Sample::crashed);
    });
  });
}

}  // namespace fiberscope
