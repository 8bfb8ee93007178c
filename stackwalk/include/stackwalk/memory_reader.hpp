// The memory of the program that is being unwound: this process, another one, or a core file.
//
// A walk is async-signal-safe if its reader is. self/safe_read.hpp has the one for this process.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace fiberscope {

// Half open: `high` is the first address beyond it.
struct AddressRange {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;

  [[nodiscard]] bool contains(std::uintptr_t address) const noexcept {
    return address >= low && address < high;
  }
};

class MemoryReader {
 public:
  // A comparison copies to the stack, of which a signal handler may have little.
  static constexpr std::size_t kLongestComparison = 512;

  // Copies up to `size` bytes, and returns how many were readable. No address may make it fault.
  virtual std::size_t read_some(std::uintptr_t address, void* out,
                                std::size_t size) const noexcept = 0;
  // Whether these bytes are at `address`. False for none, and for more than kLongestComparison.
  [[nodiscard]] virtual bool equals(std::uintptr_t address, const void* expected,
                                    std::size_t size) const noexcept;

  template <typename T>
  [[nodiscard]] std::optional<T> read(std::uintptr_t address) const noexcept {
    T value;
    const bool whole = read_some(address, &value, sizeof value) == sizeof value;
    return whole ? std::optional(value) : std::nullopt;
  }

 protected:
  // Trivial, so that a static reader is still usable while static destructors run.
  ~MemoryReader() = default;
};

}  // namespace fiberscope
