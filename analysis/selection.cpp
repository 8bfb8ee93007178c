#include "analysis/selection.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "analysis/names.hpp"
#include "analysis/stacks.hpp"

namespace fiberscope {
namespace {

std::optional<std::uint64_t> whole_number(std::string_view text, int base = 10) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc{} && end == text.end() ? std::optional(value) : std::nullopt;
}

bool matches(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

// By node: whether the stack has a frame that matches.
std::vector<bool> stacks_through(const Profile& profile, const std::string& function) {
  Stacks stacks(profile, {});
  const FunctionPattern pattern(function);
  std::vector<bool> function_matches;
  std::vector<bool> through(profile.nodes.size());
  for (std::size_t node = 1; node < through.size(); ++node) {
    const auto frames = stacks.frames_at(StackId{node});
    while (function_matches.size() < stacks.function_count()) {
      const std::string& name = stacks.name(static_cast<FunctionId>(function_matches.size()));
      function_matches.push_back(pattern.matches(name));
    }
    through[node] = through[static_cast<std::size_t>(profile.nodes[node].caller)] ||
                    std::ranges::any_of(frames, [&](const StackFrame& frame) -> bool {
                      return function_matches[frame.function];
                    });
  }
  return through;
}

// Keeps the rounds in [first, last). False if there are none.
bool clip(Sample& sample, Round first, Round last, std::uint64_t period) {
  const Round begin = std::max(sample.round, first);
  const Round end = std::min(sample.round + sample.ticks, last);
  if (begin >= end) return false;
  const std::uint64_t ticks = end - begin;
  if (!sample.open) {
    sample.weight_ns = sample.weight_ns / sample.ticks * ticks;
  } else if (begin == sample.round) {
    sample.weight_ns -= (sample.ticks - ticks) * period;
  } else {
    sample.weight_ns = ticks * period;
  }
  sample.round = begin;
  sample.ticks = ticks;
  return true;
}

}  // namespace

TaskMask::TaskMask(std::string_view text) {
  for (std::string_view item : split_list(text)) {
    const std::size_t dash = item.find('-');
    const auto low = whole_number(item.substr(0, dash));
    const auto high = dash == std::string_view::npos ? low : whole_number(item.substr(dash + 1));
    if (item.empty() || (low && high && *low > *high)) {
      throw UserError(
          fmt::format("bad task list '{}': expected ids, ranges, pointers or name patterns", text));
    }
    if (low && high) {
      ids_.emplace_back(*low, *high);
    } else if (const auto pointer =
                   item.starts_with("0x") ? whole_number(item.substr(2), 16) : std::nullopt) {
      pointers_.push_back(*pointer);
    } else {
      patterns_.emplace_back(item.starts_with("name:") ? item.substr(5) : item);
    }
  }
}

bool TaskMask::contains(const Profile& profile, TaskId task) const {
  const auto id = static_cast<std::uint64_t>(task);
  return is_everything() ||
         std::ranges::any_of(ids_,
                             [&](auto range) { return id >= range.first && id <= range.second; }) ||
         std::ranges::count(pointers_, profile.task(task).pointer) != 0 ||
         std::ranges::any_of(patterns_, [&](const std::string& pattern) {
           return matches(pattern, profile.task_name(task));
         });
}

unsigned parse_states(std::string_view text) {
  unsigned states = 0;
  for (const std::string_view item : split_list(text)) {
    unsigned state = 0;
    constexpr auto kCount = static_cast<unsigned>(TaskState::kCount);
    while (state < kCount && name_of(static_cast<TaskState>(state)) != item) ++state;
    if (state == kCount) {
      throw UserError(fmt::format(
          "unknown state '{}': expected running, sleeping, ready, parked or new", item));
    }
    states |= 1U << state;
  }
  return states;
}

Selection::Selection(const Profile& profile, const Filter& filter)
    : profile_(profile), filter_(filter), processes_{ProcessInfo::of(profile)} {
  if (filter.from_ns >= filter.to_ns) throw UserError("the time range ends before it begins");
  if (filter.threads.is_everything() && filter.tasks.is_everything() && filter.states == ~0U &&
      !filter.has_time_range() && filter.function.empty()) {
    return;
  }
  std::set<WorkerId> workers;
  for (const auto& [id, worker] : profile.workers) {
    if (filter.threads.contains(id, worker.name)) workers.insert(id);
  }
  const auto on_chosen_worker = [&](const Sample& sample) {
    const auto worker = sample.worker ? sample.worker : profile.task(sample.task).sticky_worker;
    return worker && workers.contains(*worker);
  };
  std::unordered_map<TaskId, bool> tasks;
  const auto of_chosen_task = [&](const Sample& sample) {
    const auto [chosen, is_new] = tasks.try_emplace(sample.task);
    if (is_new) chosen->second = filter.tasks.contains(profile, sample.task);
    return chosen->second;
  };
  const auto through =
      filter.function.empty() ? std::vector<bool>() : stacks_through(profile, filter.function);
  const std::uint64_t period = profile.header.period_ns;
  const Round last = filter.to_ns / period + (filter.to_ns % period != 0 ? 1 : 0);

  filtered_.emplace();
  for (Sample sample : profile.samples) {
    if ((filter.states >> static_cast<unsigned>(sample.state) & 1U) != 0 &&
        (filter.threads.is_everything() || on_chosen_worker(sample)) &&
        (through.empty() || through[static_cast<std::size_t>(sample.stack)]) &&
        (filter.tasks.is_everything() || of_chosen_task(sample)) &&
        (!filter.has_time_range() || clip(sample, filter.from_ns / period, last, period))) {
      filtered_->push_back(sample);
    }
  }
}

Selection::Selection(const Merged& merged, const Filter& filter)
    : Selection(merged.profile, filter) {
  processes_ = merged.processes;
}

Loss Selection::overflow() const {
  if (filtered_) return {};
  return {profile_.header.lost_attempts, profile_.header.lost_weight_ns};
}

}  // namespace fiberscope
