// The large blocks that glibc's malloc holds free. A stack in one has been given up, though its
// frames and the record of its task may be intact.
#pragma once

#include "../target/target.hpp"

namespace fiberscope::inspect {

class FreeChunks {
 public:
  // Give it each piece of a scan, in order.
  void look_in(const Target& target, std::uint64_t address, Words words) {
    // A chunk begins at a multiple of 16, with its size in the second word. Its lowest bit says
    // that the chunk before is in use, as it always is before a free one.
    constexpr std::uint64_t kSmallestStack = 2048;
    constexpr std::uint64_t kLargest = std::uint64_t{1} << 40;
    for (std::size_t at = address % 16 / 8; at + 3 < words.size(); at += 2) {
      const std::uint64_t size = words[at + 1] - 1;
      if (((size | words[at + 2] | words[at + 3]) & 15) != 0 || size - kSmallestStack > kLargest) {
        continue;
      }
      const std::uint64_t chunk = address + 8 * at;
      if (is_in_bin(target, chunk, words[at + 2], words[at + 3]) &&
          target.value_at<std::uint64_t>(chunk + size) == size) {
        chunks_.push_back({chunk, chunk + size});
      }
    }
  }

  [[nodiscard]] bool contain(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(chunks_, address, {}, &AddressRange::low);
    return after != chunks_.begin() && std::prev(after)->contains(address);
  }

 private:
  // Headers of chunks that are in use again keep their links, but their neighbours' do not.
  static bool is_in_bin(const Target& target, std::uint64_t chunk, std::uint64_t next,
                        std::uint64_t previous) {
    return target.mapping_at(next).high != 0 && target.mapping_at(previous).high != 0 &&
           target.value_at<std::uint64_t>(next + 24) == chunk &&
           target.value_at<std::uint64_t>(previous + 16) == chunk;
  }

  std::vector<AddressRange> chunks_;
};

}  // namespace fiberscope::inspect
