// The only way a walk touches a stack. Every read is checked against bounds. Async-signal-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace fiberscope {

struct AddressRange {
  std::uintptr_t low = 0;
  std::uintptr_t high = 0;

  [[nodiscard]] bool contains(std::uintptr_t address) const noexcept {
    return address >= low && address < high;
  }
};

class StackMemory {
 public:
  // Reads in place. The caller guarantees that the bounds stay mapped.
  StackMemory() = default;
  // Reads through copies in `scratch`, for a stack that may be unmapped at any moment.
  explicit StackMemory(std::span<std::byte> scratch) noexcept : scratch_(scratch) {}

  // Keeps what has been copied already.
  void restrict_to(AddressRange bounds) noexcept;

  // The host may have poisoned its stack for a sanitizer, and a task may resume under the walk.
  // Both are expected: the caller discards a walk whose stack changed.
  [[gnu::no_sanitize("address", "thread")]] bool read(std::uintptr_t address,
                                                      std::uintptr_t& value) noexcept {
    if (address - window_low_ >= window_words_end_ && !move_window(address)) [[unlikely]] {
      return false;
    }
    using Unaligned [[gnu::aligned(1), gnu::may_alias]] = std::uintptr_t;
    value = *reinterpret_cast<const Unaligned*>(address + window_shift_);
    return true;
  }

 private:
  bool move_window(std::uintptr_t address) noexcept;
  void set_window() noexcept;

  std::uintptr_t window_low_ = 0;
  std::uintptr_t window_words_end_ = 0;  // One past the last offset at which a whole word starts.
  std::uintptr_t window_shift_ = 0;
  AddressRange bounds_;
  AddressRange copied_;
  std::span<std::byte> scratch_;
};

}  // namespace fiberscope
