// Gives equal stacks one number. A million tasks park in a handful of ways.
#pragma once

#include <deque>
#include <unordered_map>

#include "stack_walker.hpp"

namespace fiberscope::inspect {

// Mixes one more word into a hash.
inline std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  return std::rotl((hash ^ word) * kGoldenRatio, 23);
}

class StackSet {
 public:
  using Index = std::uint32_t;

  Index intern(const Stack& stack) {
    std::uint64_t hash = stack.returns_to;
    for (const std::uint64_t frame : stack.frames) hash = mix(hash, frame);
    for (auto [known, end] = by_hash_.equal_range(hash); known != end; ++known) {
      if (stacks_[known->second] == stack) return known->second;
    }
    stacks_.push_back(stack);
    return by_hash_.emplace(hash, stacks_.size() - 1)->second;
  }
  const Stack& operator[](Index index) const { return stacks_[index]; }
  [[nodiscard]] std::size_t size() const { return stacks_.size(); }

 private:
  std::deque<Stack> stacks_;
  std::unordered_multimap<std::uint64_t, Index> by_hash_;
};

}  // namespace fiberscope::inspect
