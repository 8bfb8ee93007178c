// A sample as the C API shows it.
#pragma once

#include "fiberscope/session.h"
#include "sample_callback.hpp"

namespace fiberscope {

template <typename Visit>
auto with_plain_sample(const ShownSample& shown, Visit visit) {
  const Sample& sample = shown.sample;
  std::vector<const char*> texts;
  for (const std::string& zone : shown.labels.zones) texts.push_back(zone.c_str());
  for (const auto& [key, value] : shown.labels.labels)
    texts.insert(texts.end(), {key.c_str(), value.c_str()});
  return visit(
      fiberscope_sample{.cycles = static_cast<std::uint64_t>(sample.cycles),
                        .time_ns = shown.time_ns,
                        .weight_ns = sample.weight_ns,
                        .worker = sample.worker ? static_cast<std::int64_t>(*sample.worker) : -1,
                        .tid = sample.worker ? std::int64_t{shown.tid} : -1,
                        .task = static_cast<std::uint64_t>(sample.task),
                        .task_pointer = reinterpret_cast<const void*>(shown.task_pointer),
                        .task_name = shown.task_name.c_str(),
                        .state = name_of(sample.state).data(),
                        .end = name_of(sample.end).data(),
                        .stack = shown.stack.data(),
                        .depth = shown.stack.size(),
                        .phase = shown.labels.phase.c_str(),
                        .zones = texts.data(),
                        .zone_count = shown.labels.zones.size(),
                        .labels = texts.data() + shown.labels.zones.size(),
                        .label_count = shown.labels.labels.size()});
}

}  // namespace fiberscope
