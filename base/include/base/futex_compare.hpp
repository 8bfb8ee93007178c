// Compares memory that may be unmapped, with no risk of a fault. Async-signal-safe.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <span>

namespace fiberscope {

// A futex call that is to wake and move nobody only compares, and unlike process_vm_readv it is
// allowed everywhere. It takes a system call for each four bytes, and ignores any that are left
// over. `address` must be a multiple of four. It changes errno.
inline bool equal_by_futex(std::uintptr_t address, std::span<const std::byte> expected) noexcept {
  for (std::uint32_t word = 0; expected.size() >= sizeof word; address += sizeof word) {
    std::memcpy(&word, expected.data(), sizeof word);
    if (syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, address, word) != 0) {
      return false;
    }
    expected = expected.subspan(sizeof word);
  }
  return true;
}

}  // namespace fiberscope
