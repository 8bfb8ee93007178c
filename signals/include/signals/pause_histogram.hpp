// Quantiles of a stream of durations, to within about 3%, in fixed memory. Runs on the listener.
#pragma once

#include <array>
#include <cstdint>

namespace fiberscope {

class PauseHistogram {
 public:
  void add(std::uint64_t value);
  [[nodiscard]] std::uint64_t quantile(double share) const;
  [[nodiscard]] std::uint64_t max() const { return max_; }

 private:
  static constexpr unsigned kFractionBits = 4;

  std::array<std::uint64_t, std::size_t{64} << kFractionBits> counts_{};
  std::uint64_t total_ = 0;
  std::uint64_t max_ = 0;
};

}  // namespace fiberscope
