// Logs the allocations that libfiberscope-alloc picks, and keeps the table of those that are live.
//
// The table is mapped at the first start and stays, so a free after the stop finds it. It is
// lock-free. A block whose bucket is full is logged as untracked.
#pragma once

#include <cstdint>

namespace fiberscope::allocation_sampler {

inline constexpr std::uint64_t kNoSlot = ~std::uint64_t{0};

// These are for the listener. The first throws UserError if that library is not loaded.
void prepare();
// Zero turns it off. Frees are still matched then.
void set_interval(std::uint64_t bytes) noexcept;
[[nodiscard]] bool is_live(std::uint64_t slot, std::uint64_t id) noexcept;

// The size divided by the chance of being sampled.
[[nodiscard]] std::uint64_t weight_of(std::uint64_t size, std::uint64_t interval) noexcept;

}  // namespace fiberscope::allocation_sampler
