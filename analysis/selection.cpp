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
      const auto next = static_cast<FunctionId>(function_matches.size());
      function_matches.push_back(pattern.matches(stacks.name(next), stacks.is_verbatim(next)));
    }
    through[node] = through[static_cast<std::size_t>(profile.nodes[node].caller)] ||
                    std::ranges::any_of(frames, [&](const StackFrame& frame) -> bool {
                      return function_matches[frame.function];
                    });
  }
  return through;
}

// All of a filter but its time range.
class Sieve {
 public:
  Sieve(const Profile& profile, const Filter& filter) : profile_(profile), filter_(filter) {
    for (const auto& [id, worker] : profile.workers) {
      if (filter.threads.contains(id, worker.name)) workers_.insert(id);
    }
    if (!filter.function.empty()) through_ = stacks_through(profile, filter.function);
  }

  bool passes(const Sample& sample) {
    return (filter_.states >> static_cast<unsigned>(sample.state) & 1U) != 0 &&
           (filter_.threads.is_everything() || on_chosen_worker(sample)) &&
           (through_.empty() || through_[static_cast<std::size_t>(sample.stack)]) &&
           (filter_.tasks.is_everything() || of_chosen_task(sample.task)) &&
           (!filter_.asks_about_label_sets() ||
            (has_chosen_zone_and_labels(sample.label_set) && in_chosen_phase(sample)));
  }

 private:
  [[nodiscard]] bool on_chosen_worker(const Sample& sample) const {
    const auto worker = sample.worker ? sample.worker : profile_.task(sample.task).sticky_worker;
    return worker && workers_.contains(*worker);
  }

  bool of_chosen_task(TaskId task) {
    const auto [chosen, is_new] = tasks_.try_emplace(task);
    if (is_new) chosen->second = filter_.tasks.contains(profile_, task);
    return chosen->second;
  }

  bool has_chosen_zone_and_labels(std::uint32_t id) {
    const auto [chosen, is_new] = label_sets_.try_emplace(id);
    if (!is_new) return chosen->second;
    const LabelSet& label_set = profile_.label_set(id);
    const auto is_chosen = [&](const std::string& zone) { return matches(filter_.zone, zone); };
    const auto is_there = [&](const LabelPattern& wanted) {
      return std::ranges::any_of(label_set.labels, [&](const auto& label) {
        return label.first == wanted.key && matches(wanted.value, label.second);
      });
    };
    return chosen->second =
               (filter_.zone.empty() || std::ranges::any_of(label_set.zones, is_chosen)) &&
               std::ranges::all_of(filter_.labels, is_there);
  }

  [[nodiscard]] bool in_chosen_phase(const Sample& sample) const {
    if (filter_.phases.empty()) return true;
    const std::string_view phase = profile_.phase(sample.label_set, sample.worker);
    return std::ranges::count(filter_.phases, phase.empty() ? kNoPhase : phase) != 0;
  }

  const Profile& profile_;
  const Filter& filter_;
  std::set<WorkerId> workers_;
  std::vector<bool> through_;
  std::unordered_map<TaskId, bool> tasks_;
  std::unordered_map<std::uint32_t, bool> label_sets_;
};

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
    constexpr auto kCount = static_cast<unsigned>(SampleState::kCount);
    while (state < kCount && name_of(static_cast<SampleState>(state)) != item) ++state;
    if (state == kCount) {
      throw UserError(fmt::format(
          "unknown state '{}': expected running, sleeping, ready, parked or new", item));
    }
    states |= 1U << state;
  }
  return states;
}

LabelPattern::LabelPattern(std::string_view text)
    : key(text.substr(0, text.find('='))),
      value(key.size() < text.size() ? text.substr(key.size() + 1) : "*") {
  if (key.empty()) throw UserError(fmt::format("bad label '{}': expected KEY=VALUE or KEY", text));
}

std::vector<std::string> parse_phases(std::string_view text) {
  const auto items = split_list(text);
  if (std::ranges::count(items, std::string_view()) != 0) {
    throw UserError(fmt::format("bad list '{}': expected phases such as gc,jit or none", text));
  }
  return {items.begin(), items.end()};
}

bool has_phases(const Profile& profile) {
  return std::ranges::any_of(profile.label_sets,
                             [](const auto& entry) { return !entry.second.phase.empty(); });
}

bool has_outsiders(const Profile& profile) {
  const auto is_foreign = [](const auto& entry) { return entry.second.foreign; };
  return std::ranges::any_of(profile.workers, is_foreign) &&
         !std::ranges::all_of(profile.workers, is_foreign);
}

Sample as_sample(const EventOrigin& origin) {
  return {.cycles = origin.cycles,
          .ticks = 0,
          .task = origin.task,
          .stack = origin.stack,
          .worker = origin.worker,
          .label_set = origin.label_set,
          .end = origin.end};
}

Selection::Selection(const Profile& profile, const Filter& filter)
    : profile_(profile),
      filter_(filter),
      is_everything_(filter.threads.is_everything() && filter.tasks.is_everything() &&
                     filter.states == ~0U && !filter.has_time_range() && filter.suits_spans()),
      processes_{ProcessInfo::of(profile)} {
  if (filter.from_ns >= filter.to_ns) throw UserError("the time range ends before it begins");
  Sieve sieve(profile, filter);
  const auto in_range = [&](Cycles first, Cycles last) {
    return !filter.has_time_range() ||
           (profile.time_ns(first) < filter.to_ns && profile.time_ns(last) >= filter.from_ns);
  };
  for (const Marker& marker : profile.markers) {
    Sample at_end = as_sample(marker);
    at_end.worker = marker.end_worker;
    if (in_range(marker.cycles, marker.until.value_or(marker.cycles)) &&
        (sieve.passes(as_sample(marker)) || (marker.end_worker && sieve.passes(at_end)))) {
      markers_.push_back(&marker);
    }
  }
  for (const Allocation& made : profile.allocations) {
    const Cycles last = made.free        ? made.free->cycles
                        : made.untracked ? made.cycles
                                         : Cycles{UINT64_MAX};
    if (in_range(made.cycles, last) && sieve.passes(as_sample(made))) allocations_.push_back(&made);
  }
  if (is_of_bytes()) select_allocations_as_samples();
  if (is_of_bytes() || is_everything_) return;

  const std::uint64_t period = profile.header.period_ns;
  const Round last = filter.to_ns / period + (filter.to_ns % period != 0 ? 1 : 0);
  filtered_.emplace();
  for (Sample sample : profile.samples) {
    if (sieve.passes(sample) &&
        (!filter.has_time_range() || clip(sample, {filter.from_ns / period, last}, period))) {
      filtered_->push_back(sample);
    }
  }
}

void Selection::select_allocations_as_samples() {
  if (profile_.run.alloc_interval == 0 && profile_.allocations.empty()) {
    throw UserError("the recording has no allocations; make one with record --alloc");
  }
  filtered_.emplace();
  for (const Allocation* made : allocations_) {
    if (!counts_as(filter_.measure, *made)) continue;
    filtered_->push_back(as_sample(*made));
    stands_for_.push_back(made);
  }
}

bool Selection::is_ever_live(const Allocation& allocation) const {
  return !allocation.untracked &&
         (filter_.from_ns == 0 || counts_as(Measure::kAllocated, allocation));
}

bool Selection::counts_as(Measure measure, const Allocation& allocation) const {
  if (measure == Measure::kAllocated) {
    return !allocation.earlier && profile_.time_ns(allocation.cycles) >= filter_.from_ns;
  }
  const bool freed = allocation.free && profile_.time_ns(allocation.free->cycles) < filter_.to_ns;
  return is_ever_live(allocation) && !freed;
}

double Selection::count_of(const Sample& sample) const {
  if (!is_of_bytes()) return static_cast<double>(sample.attempts());
  const Allocation& made = allocation_of(sample);
  return static_cast<double>(made.weight_bytes) / static_cast<double>(made.size);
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
