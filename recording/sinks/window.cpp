#include "window.hpp"

#include <algorithm>

namespace fiberscope {
namespace {

void count_from(std::uint64_t origin, std::uint64_t& value) { value -= std::min(origin, value); }

void cut_samples(const Status& origin, Profile& profile) {
  std::erase_if(profile.samples,
                [&](const Sample& sample) { return sample.round + sample.ticks <= origin.rounds; });
  for (Sample& sample : profile.samples) {
    if (sample.round < origin.rounds) {
      const Round before = origin.rounds - sample.round;
      sample.weight_ns =
          sample.open ? 0 : sample.weight_ns / sample.ticks * (sample.ticks - before);
      sample.ticks -= before;
      if (!sample.worker) {
        sample.rested_ms = static_cast<std::uint32_t>(std::min<std::uint64_t>(
            sample.rested_ms + before * profile.header.period_ns / 1'000'000, UINT32_MAX));
      }
    }
    count_from(origin.rounds, sample.round);
    sample.cycles = std::max(sample.cycles, origin.cycles);
  }
}

void cut_events(Cycles origin, bool for_age, Profile& profile) {
  std::erase_if(profile.trace, [&](const TraceEvent& event) { return event.cycles < origin; });
  std::erase_if(profile.markers, [&](const Marker& marker) {
    return for_age && marker.until.value_or(marker.cycles) < origin;
  });
  std::erase_if(profile.allocations, [&](const Allocation& made) {
    return made.cycles < origin && (made.untracked || (made.free && made.free->cycles < origin));
  });
  for (Allocation& made : profile.allocations) made.earlier = made.cycles < origin;
  for (auto& [name, values] : profile.counters) {
    const auto later = std::ranges::upper_bound(values, origin, {}, &CounterValue::cycles);
    if (later != values.begin()) values.erase(values.begin(), std::prev(later));
  }
}

void cut_accounts(const Status& origin, Profile& profile) {
  for (const auto total :
       {&Status::time_ns, &Status::rounds, &Status::rounds_taken, &Status::rounds_paused,
        &Status::listener_cpu_ns, &Status::lost_events, &Status::lost_markers,
        &Status::lost_allocations, &Status::missed_callbacks}) {
    count_from(origin.*total, profile.status.*total);
  }
  count_from(origin.time_ns, profile.header.lost_until_ns);
  profile.run.start_unix_ns += origin.time_ns;
  profile.skipped_ns = origin.time_ns;
  std::erase_if(profile.clock, [&](const auto& pair) { return pair.first < origin.cycles; });
  for (auto& pair : profile.clock) count_from(origin.time_ns, pair.second);
  std::erase_if(profile.pauses, [&](const auto& pause) { return pause.second <= origin.time_ns; });
  for (auto& [from, to] : profile.pauses) {
    count_from(origin.time_ns, from);
    count_from(origin.time_ns, to);
  }
  for (auto& [id, module] : profile.modules) {
    count_from(origin.rounds, module.loaded);
    if (module.unloaded) count_from(origin.rounds, *module.unloaded);
  }
  // It is the whole run's, and would be taken for the window's.
  for (auto& [id, worker] : profile.workers) worker.cpu_ns = 0;
}

}  // namespace

void cut_before(const Status& origin, bool for_age, Profile& profile) {
  cut_samples(origin, profile);
  cut_events(origin.cycles, for_age, profile);
  cut_accounts(origin, profile);
}

}  // namespace fiberscope
