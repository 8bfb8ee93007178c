// Reads this process's memory, from a copy of one piece of a stack where it can. Runs on the
// listener.
#pragma once

#include <algorithm>
#include <cstring>

#include "stackwalk/self/safe_read.hpp"

namespace fiberscope {

class StackCopy final : public MemoryReader {
 public:
  // Most stacks of fibers are shallower. The rest of a deeper one is read when its walk gets there.
  static constexpr std::size_t kMostBytes = 2048;

  StackCopy() = default;
  StackCopy(AddressRange range, const std::byte* bytes) noexcept : range_(range), bytes_(bytes) {}

  [[nodiscard]] const std::byte* end() const noexcept {
    return bytes_ + (range_.high - range_.low);
  }

  std::size_t read_some(std::uintptr_t address, void* out,
                        std::size_t size) const noexcept override {
    // A walk reads a little below the word that it wants, and must get further than last time.
    constexpr std::size_t kEnough = 128;
    if (!range_.contains(address) ||
        (address != range_.low && range_.high - address < std::min(size, kEnough))) {
      return safe_read_some(address, out, size);
    }
    size = std::min<std::size_t>(size, range_.high - address);
    std::memcpy(out, bytes_ + (address - range_.low), size);
    return size;
  }

 private:
  AddressRange range_;
  const std::byte* bytes_ = nullptr;
};

}  // namespace fiberscope
