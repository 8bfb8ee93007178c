// A container that the adapters change in the middle of the program's switches.
//
// Its memory comes from the kernel, because the program may be switching inside its own allocator.
// Nobody waits for its lock without bound: the holder may be a fiber that a signal handler switched
// away from, on this very thread. It is never destroyed, since fibers outlive static destructors.
#pragma once

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <memory_resource>
#include <new>

#include "base/errno_guard.hpp"

namespace fiberscope {

class KernelMemory final : public std::pmr::memory_resource {
  void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override {
    void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    return memory;
  }
  void do_deallocate(void* memory, std::size_t bytes, std::size_t /*alignment*/) override {
    munmap(memory, bytes);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

// T is constructed from a memory resource, at first use.
template <typename T>
class alignas(64) Guarded {
 public:
  // Runs work(T&). False if the lock or the memory could not be had.
  template <typename Work>
  bool with(Work work) noexcept {
    const ErrnoGuard errno_guard;
    if (!try_lock() && !wait_for_lock()) return false;
    bool done = true;
    try {
      if (state_ == nullptr) state_ = new (KernelMemory().allocate(sizeof(State))) State;
      work(state_->value);
    } catch (const std::bad_alloc&) {
      done = false;
    }
    seems_abandoned_.store(false, std::memory_order_relaxed);
    holder_.store(nullptr, std::memory_order_release);
    return done;
  }

  // If another thread held it at the fork it may be half changed, and is given up.
  void reset_after_fork() noexcept {
    if (holder_.exchange(nullptr) != nullptr) state_ = nullptr;
  }

 private:
  struct State {
    // Blocks up to this size are used again once they are freed.
    static constexpr std::size_t kLargestPooled = std::size_t{64} << 10;

    KernelMemory kernel;
    std::pmr::monotonic_buffer_resource slabs{kLargestPooled, &kernel};
    std::pmr::unsynchronized_pool_resource pool{{0, kLargestPooled}, &slabs};
    T value{&pool};
  };

  bool try_lock() noexcept {
    void* nobody = nullptr;
    return holder_.compare_exchange_strong(nobody, __builtin_thread_pointer(),
                                           std::memory_order_acquire, std::memory_order_relaxed);
  }

  // On a saturated machine the holder can be without a core for many time slices.
  [[gnu::noinline]] bool wait_for_lock() noexcept {
    constexpr int kSpins = 200;
    constexpr int kYields = 200;
    constexpr int kNaps = 1000;
    static constexpr timespec kNap{0, 100'000};
    for (int attempt = 0; attempt < kSpins + kYields + kNaps; ++attempt) {
      if (try_lock()) return true;
      if (holder_.load(std::memory_order_relaxed) == __builtin_thread_pointer() ||
          seems_abandoned_.load(std::memory_order_relaxed)) {
        return false;
      }
      if (attempt >= kSpins + kYields) {
        syscall(SYS_nanosleep, &kNap, nullptr);
      } else if (attempt >= kSpins) {
        sched_yield();
      }
    }
    seems_abandoned_.store(true, std::memory_order_relaxed);
    return false;
  }

  std::atomic<void*> holder_{};  // Its thread pointer.
  // One has waited in vain, so the others need not.
  std::atomic<bool> seems_abandoned_{};
  State* state_ = nullptr;
};

}  // namespace fiberscope
