// The tap: what libfiberscope-alloc, which wraps the allocator, shares with the sampler. That
// library owns it, and calls nothing of the sampler's until `interval` is set.
#pragma once

#include "scheduler_hooks/registry/saved_registers.hpp"

namespace fiberscope {

// All of these are async-signal-safe, and none allocates or changes errno.
struct AllocationCalls {
  // How many bytes the calling thread allocates up to and including its next sampled one.
  std::uint64_t (*draw)(std::uint64_t interval) noexcept;
  void (*sampled)(const void* block, std::size_t size, std::uint64_t interval,
                  const SavedRegisters& from) noexcept;
  // Before the block is freed, since its address can be handed out again at once.
  void (*freeing)(const void* block) noexcept;
  // The same in two steps, around a call that may fail to free it. The first returns null if the
  // block was not sampled, and then the second is not needed.
  void* (*maybe_freeing)(const void* block) noexcept;
  void (*maybe_freed)(void* ticket, const void* block, bool is_freed) noexcept;
};

struct AllocationTap {
  // So many that most buckets are empty, while `live` stays at 64 KiB.
  static constexpr unsigned kBucketBits = 16;
  static std::size_t bucket_of(const void* block) noexcept {
    const auto low = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(block));
    return (low * 0x9e3779b1U) >> (32 - kBucketBits);
  }

  std::atomic<std::uint64_t> interval;  // Zero when off. Its store publishes `calls`.
  std::atomic<const AllocationCalls*> calls;
  // How many sampled blocks are live in each bucket, so that most frees look no further. Whoever
  // frees a block got it from the thread that counted it, which orders the two.
  alignas(64) std::array<std::atomic<std::uint8_t>, std::size_t{1} << kBucketBits> live;
};

extern "C" [[gnu::weak, gnu::visibility("default")]] AllocationTap*
fiberscope_private_allocation_tap() noexcept;

}  // namespace fiberscope
