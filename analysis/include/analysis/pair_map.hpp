// From a parent's number and a key within it to a child's number.
#pragma once

#include <cstdint>
#include <unordered_map>

namespace fiberscope {

struct PairHash {
  std::size_t operator()(const std::pair<std::uint32_t, std::uint64_t>& pair) const noexcept {
    return pair.second * 1'000'003 + pair.first;
  }
};

using PairMap =
    std::unordered_map<std::pair<std::uint32_t, std::uint64_t>, std::uint32_t, PairHash>;

}  // namespace fiberscope
