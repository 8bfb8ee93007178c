#include "analysis/markers.hpp"

#include <algorithm>

#include "analysis/text.hpp"

namespace fiberscope {
namespace {

// `values` are in order.
void add_counter(std::vector<Counter>& counters, const Selection& selection, std::string name,
                 const ProcessInfo* process, const std::vector<CounterValue>& values) {
  const Filter& filter = selection.filter();
  const std::uint64_t end_ns = process != nullptr ? process->start_ns + process->recorded_ns
                                                  : selection.profile().status.time_ns;
  Counter counter{std::move(name), process, {}, std::min(filter.to_ns, end_ns)};
  for (const CounterValue& value : values) {
    const std::uint64_t time_ns = selection.profile().time_ns(value.cycles);
    if (time_ns >= filter.to_ns) break;
    if (time_ns < filter.from_ns) counter.points.clear();
    counter.points.push_back({value.cycles, std::max(time_ns, filter.from_ns), value.value});
  }
  if (!counter.points.empty() && counter.points.back().time_ns <= counter.end_ns) {
    counters.push_back(std::move(counter));
  }
}

}  // namespace

std::int64_t signed_time_ns(const Profile& profile, Cycles cycles) {
  // Under half the range of int64_t, so that the difference of two results fits too.
  constexpr double kLongest = 4e18;
  const auto& clock = profile.clock;
  if (clock.size() < 2 || cycles >= clock.front().first) {
    return static_cast<std::int64_t>(
        std::min<std::uint64_t>(profile.time_ns(cycles), INT64_MAX / 2));
  }
  const auto between = [](Cycles from, Cycles to) {
    return static_cast<double>(static_cast<std::uint64_t>(to) - static_cast<std::uint64_t>(from));
  };
  const double before = between(cycles, clock.front().first) *
                        static_cast<double>(clock.back().second - clock.front().second) /
                        between(clock.front().first, clock.back().first);
  return static_cast<std::int64_t>(
      std::clamp(static_cast<double>(clock.front().second) - before, -kLongest, kLongest));
}

std::uint64_t duration_ns(const Profile& profile, const Marker& marker) {
  if (!marker.until) return 0;
  return static_cast<std::uint64_t>(signed_time_ns(profile, *marker.until) -
                                    signed_time_ns(profile, marker.cycles));
}

std::string value_text(const MarkerField& field) {
  return printable(
      std::visit([](const auto& value) { return fmt::format("{}", value); }, field.value));
}

std::string fields_text(const Marker& marker) {
  std::string text;
  for (const MarkerField& field : marker.fields) {
    text += fmt::format("{0}{1}={2}{3}{2}", text.empty() ? "" : " ", printable(field.key),
                        std::holds_alternative<std::string>(field.value) ? "\"" : "",
                        value_text(field));
  }
  return text;
}

std::vector<Counter> counters_of(const Selection& selection) {
  std::vector<Counter> counters;
  const bool is_one = selection.processes().size() == 1;
  for (const ProcessInfo& process : selection.processes()) {
    for (const auto& [name, values] : is_one ? selection.profile().counters : process.counters) {
      add_counter(counters, selection, name, &process, values);
    }
  }
  std::ranges::stable_sort(counters, {}, &Counter::name);
  return counters;
}

std::vector<Counter> counters_and_live_bytes(const Selection& selection) {
  const Profile& profile = selection.profile();
  const Cycles start = profile.clock.empty() ? Cycles{} : profile.clock.front().first;
  std::vector<CounterValue> changes;
  for (const Allocation* made : selection.allocations()) {
    if (!selection.is_ever_live(*made)) continue;
    const auto bytes = static_cast<double>(made->weight_bytes);
    if (changes.empty()) changes.push_back({start, 0});
    changes.push_back({std::max(start, made->cycles), bytes});
    if (made->free) changes.push_back({std::max(start, made->free->cycles), -bytes});
  }
  std::ranges::stable_sort(changes, {}, &CounterValue::cycles);
  std::vector<CounterValue> sums;
  double sum = 0;
  for (const CounterValue& change : changes) {
    if (!sums.empty() && sums.back().cycles == change.cycles) sums.pop_back();
    sums.push_back({change.cycles, sum += change.value});
  }
  std::vector<Counter> counters = counters_of(selection);
  add_counter(counters, selection, "live bytes", nullptr, sums);
  return counters;
}

std::string counter_label(const Selection& selection, const Counter& counter) {
  const std::string name = printable(counter.name);
  if (counter.process == nullptr || selection.processes().size() == 1) return name;
  return fmt::format("{} (pid {})", name, counter.process->pid);
}

}  // namespace fiberscope
