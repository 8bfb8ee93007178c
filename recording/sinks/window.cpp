#include "recording/sinks/window.hpp"

#include <algorithm>

#include "recording/format/steps.hpp"
#include "recording/time_range.hpp"

namespace fiberscope {
namespace {

void count_from(std::uint64_t origin, std::uint64_t& value) { value -= std::min(origin, value); }

class WindowCutter {
 public:
  WindowCutter(const Status& origin, bool for_age, Profile& profile)
      : origin_(origin), for_age_(for_age), profile_(profile) {}

  void run() {
    using enum RecordKind;
    static constexpr auto kSteps = std::to_array<PassStep<void (WindowCutter::*)()>>({
        {{kSample}, &WindowCutter::cut_samples},
        {{kEvent}, &WindowCutter::cut_trace},
        {{kMarker}, &WindowCutter::cut_markers},
        {{kAllocation, kFree}, &WindowCutter::cut_allocations},
        {{kCounter}, &WindowCutter::cut_counters},
        {{kStatus, kRun, kModule, kWorker}, &WindowCutter::restart_clocks},
        // These have no time.
        {{kNode, kTask, kWait, kText, kSymbol, kSymbolNote, kEnding, kStackUse, kSpawnStack,
          kLabelSet, kSwitchRoutine, kSuspectStack, kVerdict, kLoadedFunction, kEntryStack}},
        // The reader has applied these.
        {{kClose, kRetraction, kWindow}},
    });
    run_steps<kSteps>(*this);
  }

 private:
  void cut_samples() {
    constexpr std::uint64_t kNsPerMs = 1'000'000;
    const std::uint64_t period = profile_.header.period_ns;
    std::size_t kept = 0;
    for (Sample sample : profile_.samples) {
      const Round began = sample.round;
      if (!clip(sample, {.begin = origin_.rounds}, period)) continue;
      if (!sample.worker) {
        sample.rested_ms = static_cast<std::uint32_t>(std::min<std::uint64_t>(
            sample.rested_ms + (sample.round - began) * period / kNsPerMs, UINT32_MAX));
      }
      sample.round -= origin_.rounds;
      sample.cycles = std::max(sample.cycles, origin_.cycles);
      profile_.samples[kept++] = sample;
    }
    profile_.samples.resize(kept);
  }

  void cut_trace() {
    std::erase_if(profile_.trace, [&](const TraceEvent& event) { return is_early(event.cycles); });
  }

  void cut_markers() {
    std::erase_if(profile_.markers, [&](const Marker& marker) {
      return for_age_ && is_early(marker.until.value_or(marker.cycles));
    });
  }

  // Those that were live at the origin stay.
  void cut_allocations() {
    std::erase_if(profile_.allocations, [&](const Allocation& made) {
      return is_early(made.cycles) &&
             (made.untracked || (made.free && is_early(made.free->cycles)));
    });
    for (Allocation& made : profile_.allocations) made.earlier = is_early(made.cycles);
  }

  // The value that each had at the origin stays.
  void cut_counters() {
    for (auto& [name, values] : profile_.counters) {
      const auto later =
          std::ranges::upper_bound(values, origin_.cycles, {}, &CounterValue::cycles);
      if (later != values.begin()) values.erase(values.begin(), std::prev(later));
    }
  }

  // Makes totals, times and rounds count from the origin.
  void restart_clocks() {
    for (const auto total :
         {&Status::time_ns, &Status::rounds, &Status::rounds_taken, &Status::rounds_paused,
          &Status::listener_cpu_ns, &Status::lost_events, &Status::lost_markers,
          &Status::lost_allocations, &Status::missed_callbacks}) {
      count_from(origin_.*total, profile_.status.*total);
    }
    count_from(origin_.time_ns, profile_.header.lost_until_ns);
    profile_.run.start_unix_ns += origin_.time_ns;
    profile_.skipped_ns = origin_.time_ns;
    std::erase_if(profile_.clock, [&](const auto& pair) { return is_early(pair.first); });
    for (auto& pair : profile_.clock) count_from(origin_.time_ns, pair.second);
    std::erase_if(profile_.pauses,
                  [&](const auto& pause) { return pause.second <= origin_.time_ns; });
    for (auto& [from, to] : profile_.pauses) {
      count_from(origin_.time_ns, from);
      count_from(origin_.time_ns, to);
    }
    for (auto& [id, module] : profile_.modules) {
      count_from(origin_.rounds, module.loaded);
      if (module.unloaded) count_from(origin_.rounds, *module.unloaded);
    }
    // A worker's CPU time is known only for the whole run, and would be taken for the window's.
    for (auto& [id, worker] : profile_.workers) worker.cpu_ns = 0;
  }

  [[nodiscard]] bool is_early(Cycles cycles) const { return cycles < origin_.cycles; }

  const Status& origin_;
  bool for_age_;
  Profile& profile_;
};

}  // namespace

void cut_before(const Status& origin, bool for_age, Profile& profile) {
  WindowCutter(origin, for_age, profile).run();
}

}  // namespace fiberscope
