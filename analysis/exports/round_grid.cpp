#include "round_grid.hpp"

#include <algorithm>
#include <limits>

namespace fiberscope {
namespace {

// Few rounds wait longer than this many for their stack.
constexpr Round kLongestWait = 256;

}  // namespace

std::vector<Stretch> lay_on_grid(const Track& track, std::uint64_t period_ns) {
  const std::vector<const Sample*>& samples = track.samples;
  std::vector<Stretch> laid;
  std::vector<Stretch> gaps;
  std::vector<std::pair<const Sample*, Round>> extras;
  Round end = samples.empty() ? 0 : samples.front()->round;
  for (const Sample* sample : samples) {
    if (sample->round > end) gaps.push_back({end, sample->round});
    const Round begin = std::max(end, sample->round);
    end = std::max(begin, sample->round + sample->ticks);
    if (begin != end) laid.push_back({begin, end, sample});
    const Round weight = sample->weight_ns / period_ns;
    if (track.worker && weight > end - begin) extras.emplace_back(sample, weight - (end - begin));
  }

  gaps.push_back({end, std::numeric_limits<Round>::max()});
  auto gap = gaps.begin();
  for (auto [sample, left] : extras) {
    const Round earliest = sample->round - std::min(sample->round, kLongestWait);
    for (; left != 0 && gap != gaps.end(); gap += gap->begin == gap->end ? 1 : 0) {
      gap->begin = std::clamp(earliest, gap->begin, gap->end);
      const Round count = std::min(left, gap->end - gap->begin);
      if (count != 0) laid.push_back({gap->begin, gap->begin + count, sample});
      gap->begin += count;
      left -= count;
    }
  }
  std::ranges::sort(laid, {}, &Stretch::begin);
  return laid;
}

}  // namespace fiberscope
