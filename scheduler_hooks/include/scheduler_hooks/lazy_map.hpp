#pragma once

#include <sys/mman.h>

#include <atomic>

#include "base/errno_guard.hpp"

namespace fiberscope {

// Puts a T of all zero bytes in `home`, unless one is there. Only the pages that get used take
// memory, and it is never unmapped. Null if there is no memory. Async-signal-safe.
template <typename T>
[[gnu::noinline]] T* map_once(std::atomic<T*>& home) noexcept {
  if (T* there = home.load()) return there;
  const ErrnoGuard errno_guard;
  void* memory = mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, sizeof(T), MADV_NOHUGEPAGE);
  T* none = nullptr;
  if (!home.compare_exchange_strong(none, static_cast<T*>(memory))) munmap(memory, sizeof(T));
  return home.load();
}

}  // namespace fiberscope
