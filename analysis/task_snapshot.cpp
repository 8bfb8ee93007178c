#include "analysis/task_snapshot.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

#include "analysis/labels.hpp"
#include "analysis/text.hpp"

namespace fiberscope {
namespace {

// The round to show when none was asked for. A program that has finished has usually ended its
// tasks, so it is the last round at which nearly the peak number were alive.
Round telling_round(const Selection& selection, Round last) {
  std::map<Round, std::int64_t> changes = {{last, 0}};
  for (const Sample& sample : selection.samples()) {
    if (sample.task == TaskId{} || !sample.open || sample.worker) continue;
    ++changes[sample.round];
    --changes[sample.round + sample.ticks];
  }
  std::int64_t count = 0;
  std::int64_t most = 0;
  Round best = last;
  for (auto change = changes.begin(); change->first < last; ++change) {
    count += change->second;
    most = std::max(most, count);
    if (count == most) best = std::next(change)->first - 1;
  }
  return 2 * (count + changes[last]) >= most ? last : best;
}

std::uint64_t time_waited(const Sample& sample, Round round, std::uint64_t period) {
  if (sample.state == SampleState::kRunning) return 0;
  return (round - std::min(round, sample.round)) * period +
         std::uint64_t{sample.rested_ms} * 1'000'000;
}

// A sample for each task that is known to be alive in `round`.
std::vector<const Sample*> samples_in(const Selection& selection, Round round) {
  std::unordered_map<TaskId, const Sample*> by_task;
  std::vector<const Sample*> samples;
  for (const Sample& sample : selection.samples()) {
    if (round < sample.round || round - sample.round >= sample.ticks) continue;
    // Samples of unknown tasks are all kept: two workers never run the same task.
    if (shown_task(sample) == kUnknownTask) samples.push_back(&sample);
    if (sample.task == TaskId{}) continue;
    // A task that switched during the round was seen twice. The later sample is kept.
    const Sample*& kept = by_task[sample.task];
    if (kept == nullptr || !sample.dropped()) kept = &sample;
  }
  for (const auto& entry : by_task) samples.push_back(entry.second);
  return samples;
}

// Stacks that read the same get one number, though their addresses may differ.
class Lookalikes {
 public:
  explicit Lookalikes(const Profile& profile) : stacks_(profile, {.mark_losses = true}) {}

  std::size_t number_of(StackKey key) {
    const auto [known, is_new] = by_key_.try_emplace(key.packed());
    if (!is_new) return known->second;
    std::vector<std::uint32_t> text;
    for (const StackFrame& frame : stacks_.frames(key)) {
      text.insert(text.end(), {frame.function, frame.file, frame.line});
    }
    return known->second = by_text_.try_emplace(std::move(text), by_text_.size()).first->second;
  }

 private:
  Stacks stacks_;
  std::unordered_map<std::uint64_t, std::size_t> by_key_;
  std::map<std::vector<std::uint32_t>, std::size_t> by_text_;
};

// The weight of a sample's first round.
std::uint64_t first_weight_ns(const Sample& sample, std::uint64_t period) {
  return std::max(sample.weight_ns, sample.ticks * period) - (sample.ticks - 1) * period;
}

// The rounds in which waiting tasks were walked, and how many rounds each stands for. A late walk
// stands for those missed just before it too, and all of its samples weigh that much. Those that
// were drawn from more tasks than the budget allows weigh more still.
using Walks = std::map<Round, Round>;

Walks find_walks(const Selection& selection) {
  const std::uint64_t period = selection.profile().header.period_ns;
  Walks walks;
  for (const Sample& sample : selection.samples()) {
    if (sample.worker || sample.drop == DropReason::kMissedTick) continue;
    const Round rounds = std::max<Round>(first_weight_ns(sample, period) / period, 1);
    Round& least = walks.try_emplace(sample.round, rounds).first->second;
    least = std::min(least, rounds);
  }
  Round covered = 0;
  for (auto& [round, rounds] : walks) {
    rounds = std::clamp<Round>(round + 1 - std::exchange(covered, round + 1), 1, rounds);
  }
  return walks;
}

// The round before a stretch of missed ones that holds `round`, or else `round` itself.
Round before_missed(const Selection& selection, const Walks& walks, Round round) {
  Round seen = round;
  const auto next = walks.lower_bound(round);
  if (next != walks.end() && next->first != round && next->first >= next->second) {
    seen = std::min(seen, next->first - next->second);
  }
  for (const Sample& sample : selection.samples()) {
    if (sample.drop == DropReason::kMissedTick && round - sample.round < sample.ticks &&
        sample.round > 0) {
      seen = std::min(seen, sample.round - 1);
    }
  }
  return seen;
}

Round first_seen_round(const Profile& profile, const Walks& walks) {
  // A thread that started before a late first walk has samples from its start.
  if (!walks.empty() && walks.begin()->first + 1 == walks.begin()->second) {
    return walks.begin()->first;
  }
  std::optional<Round> first;
  for (const Sample& sample : profile.samples) {
    if (sample.drop != DropReason::kMissedTick)
      first = std::min(first.value_or(sample.round), sample.round);
  }
  return first.value_or(0);
}

// When the listener missed the moment, the last one that it saw stands in. If it had seen none by
// then, as when its very first look came late, that look does.
Round nearest_seen_round(const Selection& selection, const Walks& walks, Round round) {
  const Profile& profile = selection.profile();
  if (profile.is_one_moment() && !walks.empty()) return std::max(round, walks.begin()->first);
  for (Round earlier = 0; (earlier = before_missed(selection, walks, round)) != round;) {
    round = earlier;
  }
  return std::max(round, first_seen_round(profile, walks));
}

}  // namespace

const WaitInfo* wait_of(const Profile& profile, const Sample& sample) {
  const auto wait = profile.waits.find(sample.wait);
  return wait == profile.waits.end() ? nullptr : &wait->second;
}

TaskSnapshot snapshot_tasks(const Selection& selection, std::optional<std::uint64_t> at_ns) {
  const Profile& profile = selection.profile();
  const std::uint64_t period = profile.header.period_ns;
  if (at_ns > profile.status.time_ns) {
    throw UserError(fmt::format("the recording ends at {:.3f} s",
                                static_cast<double>(profile.status.time_ns) / 1e9));
  }
  const Round last = std::max<Round>(profile.status.rounds, 1) - 1;
  const Round wanted = at_ns ? std::min(*at_ns / period, last) : telling_round(selection, last);
  const Walks walks = find_walks(selection);
  const Round round = nearest_seen_round(selection, walks, wanted);
  const std::uint64_t one_task_ns = period * (walks.contains(round) ? walks.at(round) : 1);
  TaskSnapshot snapshot{.time_ns = round * period, .moved_from_end = !at_ns && wanted != last};

  Lookalikes lookalikes(profile);
  std::map<std::tuple<SampleState, std::size_t, std::string_view, bool>, TaskGroup> groups;
  std::uint64_t extra_ns = 0;
  for (const Sample* sample : samples_in(selection, round)) {
    const WaitInfo* wait = wait_of(profile, *sample);
    const std::string_view reason = wait == nullptr ? std::string_view() : wait->reason;
    TaskGroup& group = groups[{sample->state, lookalikes.number_of(StackKey::of(*sample)), reason,
                               sample->in_doubt}];
    if (sample->crashed) snapshot.crashed = sample;
    group.samples.push_back(sample);
    const std::uint64_t waited = time_waited(*sample, round, period);
    if (group.example == nullptr ||
        std::pair(waited, group.example->task) > std::pair(group.longest_wait_ns, sample->task)) {
      group.example = sample;
      group.longest_wait_ns = waited;
    }
    if (sample->round == round && !sample->worker) {
      extra_ns += std::max(first_weight_ns(*sample, period), one_task_ns) - one_task_ns;
    }
  }
  snapshot.unwalked = extra_ns / one_task_ns;
  for (auto& entry : groups) {
    std::ranges::sort(entry.second.samples, {}, &Sample::task);
    for (const Sample* sample : entry.second.samples)
      entry.second.tasks.push_back(shown_task(*sample));
    (entry.second.example->in_doubt ? snapshot.doubtful_groups : snapshot.groups)
        .push_back(std::move(entry.second));
  }
  for (auto* list : {&snapshot.groups, &snapshot.doubtful_groups}) {
    std::ranges::sort(*list, {}, [](const TaskGroup& group) {
      return std::tuple(group.tasks.size(), ~group.longest_wait_ns, group.tasks.front());
    });
  }
  return snapshot;
}

}  // namespace fiberscope
