#include "weigher.hpp"

#include <algorithm>

#include "analysis/patterns.hpp"
#include "analysis/text.hpp"

namespace fiberscope {
namespace {

bool runs_on_worker(const Sample& sample) {
  return sample.worker && sample.state == SampleState::kRunning;
}

struct RunningTime {
  double prompt = 0;
  double delayed = 0;
  double dropped = 0;
};

}  // namespace

Weigher::Weigher(const Profile& profile)
    : profile_(profile), period_(static_cast<double>(profile.header.period_ns)) {
  for (const auto& [id, module] : profile.modules) {
    const std::string_view file = base_name(module.path);
    if (file.starts_with("libc.so") || file.starts_with("libpthread") || is_profilers_own(file)) {
      system_modules_.insert(id);
    }
  }
  // Workers' CPU times are written last, so a file that is cut short or damaged may lack them.
  if (!profile.status.finished || profile.unreadable_bytes != 0) return;
  std::unordered_map<WorkerId, RunningTime> workers;
  for (const Sample& sample : profile.samples) {
    if (!runs_on_worker(sample)) continue;
    RunningTime& time = workers[*sample.worker];
    const double delay = sample.dropped() ? 0 : later_rounds(sample);
    (sample.dropped() ? time.dropped : time.prompt) +=
        static_cast<double>(sample.weight_ns) - delay;
    time.delayed += delay;
  }
  double counted = 0;
  double excess = 0;
  for (const auto& [id, time] : workers) {
    const double recorded = time.prompt + time.delayed;
    const auto cpu = static_cast<double>(profile.worker(id).cpu_ns);
    if (cpu == 0 || recorded == 0) continue;
    const double recorded_cpu = cpu * recorded / (recorded + time.dropped);
    const double busy = std::clamp(recorded_cpu - time.prompt, 0.0, time.delayed);
    if (time.delayed > 0) idle_shares_[id] = 1 - busy / time.delayed;
    counted += time.prompt + busy;
    excess += std::max(0.0, time.prompt - recorded_cpu);
  }
  if (counted > 0) doubt_ = excess / counted;
}

double Weigher::later_rounds(const Sample& sample) const {
  return std::clamp((static_cast<double>(sample.ticks) - 1) * period_, 0.0,
                    std::max(0.0, static_cast<double>(sample.weight_ns) - period_));
}

// An open sample was confirmed in each of its later rounds. Any other is a single draw.
Estimate Weigher::weigh(const Sample& sample) const {
  auto weight = static_cast<double>(sample.weight_ns);
  const double later = later_rounds(sample);
  if (sample.open) return {weight, (weight - later) * (weight - later) + later * period_};
  const auto idle = runs_on_worker(sample) ? idle_shares_.find(*sample.worker) : idle_shares_.end();
  if (idle != idle_shares_.end()) weight -= idle->second * later;
  const bool in_system = system_modules_.contains(profile_.node(sample.stack).location.module);
  return {weight, weight * weight, in_system ? weight : 0};
}

}  // namespace fiberscope
