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
  // If the stack has been moved, each of its bytes is found `shift` further on.
  explicit StackMemory(std::span<std::byte> scratch, std::uintptr_t shift = 0) noexcept
      : scratch_(scratch), moved_by_(shift) {}

  // Keeps what has been copied already.
  void restrict_to(AddressRange bounds) noexcept;

  // The part that can be read with no more copying.
  struct Window {
    std::uintptr_t low = 0;
    std::uintptr_t words_end = 0;  // One past the last offset at which a whole word starts.
    std::uintptr_t shift = 0;

    [[nodiscard]] bool holds(std::uintptr_t address) const noexcept {
      return address - low < words_end;
    }
    // The host may have poisoned its stack for a sanitizer, and a task may resume under the walk.
    // Both are expected: the caller discards a walk whose stack changed.
    [[nodiscard]] __attribute__((no_sanitize("address", "thread"))) std::uintptr_t at(
        std::uintptr_t address) const noexcept {
      using Unaligned [[gnu::aligned(1), gnu::may_alias]] = std::uintptr_t;
      return *reinterpret_cast<const Unaligned*>(address + shift);
    }
  };
  [[nodiscard]] Window window() const noexcept { return window_; }

  bool read(std::uintptr_t address, std::uintptr_t& value) noexcept {
    if (!window_.holds(address) && !move_window(address)) return false;
    value = window_.at(address);
    return true;
  }

 private:
  bool move_window(std::uintptr_t address) noexcept;
  void set_window() noexcept;

  Window window_;
  AddressRange bounds_;
  AddressRange copied_;
  std::span<std::byte> scratch_;
  std::uintptr_t moved_by_ = 0;
};

}  // namespace fiberscope
