#include "signals/pause_histogram.hpp"

#include <algorithm>
#include <bit>

namespace fiberscope {

// A bucket is a small floating-point number: a shift, and the value's top five bits.
void PauseHistogram::add(std::uint64_t value) {
  const auto shift = static_cast<unsigned>(std::bit_width(value >> (kFractionBits + 1)));
  ++counts_[(std::size_t{shift} << kFractionBits) + (value >> shift)];
  ++total_;
  max_ = std::max(max_, value);
}

std::uint64_t PauseHistogram::quantile(double share) const {
  std::uint64_t seen = 0;
  for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    seen += counts_[bucket];
    if (seen == 0 || static_cast<double>(seen) < share * static_cast<double>(total_)) continue;
    const std::size_t shift = std::max<std::size_t>(bucket >> kFractionBits, 1) - 1;
    const std::uint64_t low = (bucket - (shift << kFractionBits)) << shift;
    return std::min(max_, low + (std::uint64_t{1} << shift) / 2);
  }
  return 0;
}

}  // namespace fiberscope
