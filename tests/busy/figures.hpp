// What the tests and the benchmarks of this folder's programs read from them and their recordings.
#pragma once

#include <cmath>
#include <map>
#include <sstream>

#include "support/seen.hpp"

namespace fiberscope::test {

inline std::map<std::string, double> figures_in(const std::string& output) {
  std::map<std::string, double> figures;
  std::istringstream lines(output);
  for (std::string name; lines >> name;) lines >> figures[name];
  return figures;
}

// Dropped time that is known to have been running counts too.
inline double running_ms(const Seen& seen, std::uint32_t worker) {
  const auto ticks = [&](const Seen& some) {
    return some.on(worker).in(SampleState::kRunning).ticks();
  };
  return (ticks(seen) + ticks(seen.drops())) *
         static_cast<double>(seen.profile().header.period_ns) / 1e6;
}

inline double dropped_percent(const Seen& seen) {
  return 100 * seen.drops().ticks() / (seen.ticks() + seen.drops().ticks());
}

}  // namespace fiberscope::test
