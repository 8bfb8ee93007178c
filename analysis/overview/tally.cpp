#include "tally.hpp"

#include <algorithm>

#include "analysis/kinds.hpp"

namespace fiberscope {

void Tally::add(const Sample& sample, std::uint64_t weight_ns) {
  if (sample.dropped() || sample.stack == StackId::kEmpty || sample.in_doubt) return;
  const auto [entry, is_new] = lives_.try_emplace(shown_task(sample));
  Life& life = entry->second;
  if (is_new) {
    life.kind = kinds_.intern(task_kind(profile_, entry->first));
    life.is_thread = profile_.task(sample.task).is_thread || sample.task == TaskId{};
    life.first = sample.round;
  }
  std::uint32_t reason = 0;
  if (sample.wait != 0) {
    const auto [known, is_first] = reason_of_wait_.try_emplace(sample.wait);
    if (is_first) known->second = reasons_.intern(state_label(profile_, sample));
    reason = known->second;
  }
  const OwnPlaces::Id place = places_.of(sample).place;
  const std::uint32_t activity = reason << 3 | static_cast<std::uint32_t>(sample.state);
  if (place >= latest_at_.size()) latest_at_.resize(2 * std::size_t{place} + 1);
  Latest& latest = latest_at_[place];
  if (latest.kind != life.kind || latest.activity != activity) {
    const auto [index, is_first] =
        row_of_.try_emplace({life.kind, std::uint64_t{place} << 32 | activity}, rows_.size());
    if (is_first) rows_.push_back({life.kind, &sample});
    latest = {life.kind, activity, index->second};
  }
  // An earlier sample is not looked at again, since that would miss the cache.
  Row& row = rows_[latest.row];
  row.weight_ns += weight_ns;
  if (sample.weight_ns > row.example_ns) {
    row.example = &sample;
    row.example_ns = sample.weight_ns;
  }
  life.weight_ns += weight_ns;
  life.last = &sample;
  if (sample.ticks < life.longest_ticks) return;
  life.longest = &sample;
  life.longest_ticks = sample.ticks;
  life.longest_row = latest.row;
}

Overview Tally::summary() const {
  struct Total {
    std::uint64_t running_ns = 0;
    std::uint64_t waiting_ns = 0;
    std::uint64_t tasks = 0;
    const Row* hottest = nullptr;
  };
  std::vector<Total> totals(kinds_.text_count());
  for (const auto& entry : lives_) ++totals[entry.second.kind].tasks;
  const bool has_own_code =
      std::ranges::any_of(rows_, [&](const Row& row) { return places_.of(*row.example).is_own; });
  std::vector<const Row*> waits;
  Overview overview;
  for (const Row& row : rows_) {
    Total& total = totals[row.kind];
    const Sample& sample = *row.example;
    if (sample.state == SampleState::kRunning) {
      overview.running_ns += row.weight_ns;
      total.running_ns += row.weight_ns;
      if (total.hottest == nullptr || row.weight_ns > total.hottest->weight_ns)
        total.hottest = &row;
      continue;
    }
    // A runtime's own tasks wait for work, as does a scheduler that is parked while a task runs.
    const bool is_scheduler =
        sample.idle || kinds_.text(row.kind) == kSchedulerKind || places_.of(sample).polls ||
        (profile_.task(sample.task).is_thread && !sample.worker && sample.wait == 0);
    if (is_scheduler ||
        (has_own_code && !places_.of(sample).is_own && sample.state != SampleState::kNew))
      continue;
    total.waiting_ns += row.weight_ns;
    waits.push_back(&row);
  }
  const auto activity = [&](const Row& row, std::uint64_t kind_weight_ns) {
    const Sample& sample = *row.example;
    const OwnPlaces::Found& found = places_.of(sample);
    // A reason says as much as the call would.
    return Activity{kinds_.text(row.kind),
                    state_label(profile_, sample),
                    sample.wait != 0 ? places_.text(found.place) : places_.describe(found),
                    row.weight_ns,
                    kind_weight_ns,
                    totals[row.kind].tasks,
                    sample.task};
  };
  for (const Total& total : totals) {
    if (total.hottest != nullptr)
      overview.running.push_back(activity(*total.hottest, total.running_ns));
  }
  constexpr std::size_t kMostWaits = 100;
  std::ranges::stable_sort(waits, std::greater{}, &Row::weight_ns);
  waits.resize(std::min(waits.size(), kMostWaits));
  for (const Row* row : waits)
    overview.waiting.push_back(activity(*row, totals[row->kind].waiting_ns));
  std::ranges::stable_sort(overview.running, std::greater{}, &Activity::kind_weight_ns);
  return overview;
}

}  // namespace fiberscope
