// The only way a walk touches a stack. Every read is checked against bounds. Async-signal-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "stackwalk/memory_reader.hpp"

namespace fiberscope {

class StackMemory {
 public:
  // Reads a stack of this process in place. The caller guarantees that the bounds stay mapped.
  StackMemory() = default;
  // Has `reader` copy the stack into `scratch`, a piece at a time. Both must outlive this object,
  // and `scratch` must not be empty, nor reach 4 GiB. For a stack that was copied away, as greenlet
  // does with a parked one, `moved_by` is the distance from where its frames ran to where they now
  // lie.
  StackMemory(const MemoryReader& reader, std::span<std::byte> scratch,
              std::uintptr_t moved_by = 0) noexcept
      : reader_(&reader),
        moved_by_(moved_by),
        scratch_(scratch.data()),
        scratch_size_(static_cast<std::uint32_t>(scratch.size())) {}

  // Sets the bounds of later reads. What has been copied already is not copied again.
  void restrict_to(AddressRange bounds) noexcept;

  // The part that can be read with no more copying.
  struct Window {
    std::uintptr_t low = 0;
    std::uintptr_t words_end = 0;  // One past the last offset at which a whole word starts.
    std::uintptr_t shift = 0;      // From an address on the stack to where we can read its byte.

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

  // Every walk makes one of these. Beyond 80 bytes, GCC would clear it with a slow string
  // instruction.
  Window window_;
  AddressRange bounds_;
  const MemoryReader* reader_ = nullptr;  // Null when reading in place.
  std::uintptr_t moved_by_ = 0;
  std::byte* scratch_ = nullptr;
  std::uint32_t scratch_size_ = 0;
  std::uint32_t copied_size_ = 0;
  std::uintptr_t copied_from_ = 0;
};

}  // namespace fiberscope
