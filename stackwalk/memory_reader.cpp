#include "stackwalk/memory_reader.hpp"

#include <array>
#include <cstring>

namespace fiberscope {

bool MemoryReader::equals(std::uintptr_t address, const void* expected,
                          std::size_t size) const noexcept {
  std::array<std::byte, kLongestComparison> found;
  return size != 0 && size <= found.size() && read_some(address, found.data(), size) == size &&
         std::memcmp(found.data(), expected, size) == 0;
}

}  // namespace fiberscope
