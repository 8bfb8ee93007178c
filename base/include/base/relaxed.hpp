// A field that one thread writes while another may be reading. It has no memory order of its own:
// the reader checks a SequenceLock afterwards, and discards what it read if that has moved.
#pragma once

#include <atomic>

namespace fiberscope {

template <typename T>
class Relaxed {
 public:
  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<T> value_{};
};

}  // namespace fiberscope
