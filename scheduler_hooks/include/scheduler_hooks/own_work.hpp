// Marks what the profiler does on one of the program's threads, so that its allocations are not
// sampled as the program's. It must not span a task switch. Async-signal-safe.
#pragma once

#include <atomic>
#include <utility>

namespace fiberscope {

class OwnWork {
 public:
  // The fences are for a compiler that believes that malloc reads no memory.
  OwnWork() noexcept { std::atomic_signal_fence(std::memory_order_seq_cst); }
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    under_way = before_;
  }

  static bool is_under_way() noexcept { return under_way; }

 private:
  [[gnu::tls_model("initial-exec"),
    gnu::visibility("hidden")]] static inline constinit thread_local bool under_way = false;
  bool before_ = std::exchange(under_way, true);
};

}  // namespace fiberscope
