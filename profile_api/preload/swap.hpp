// What each processor's wrapper of swapcontext shares. That wrapper must leave no frame of its own
// in the saved context: a program may resume the context again, long after the frame is gone.
#pragma once

#include "scheduler_hooks/adapters/ucontext_adapter.hpp"

namespace fiberscope {

// The C library's own function, or null if another wrapper, such as a sanitizer's, stands between.
// That has a frame anyway. Calls the loader.
void* next_if_in_libc(const char* name) noexcept;

// Tells the adapter that contexts which resume at `address` run the second half themselves.
inline void note_resumption_at(std::uintptr_t address) noexcept {
  if (swap_resumes_at.get() != address) swap_resumes_at.set(address);
}

extern "C" {
// The second half. Returns `result`.
[[gnu::visibility("hidden")]] int fiberscope_after_swap(int result, Task* leaving) noexcept;
// For a swapcontext that is not the C library's, or does not treat registers as expected.
[[gnu::visibility("hidden")]] int fiberscope_swap_with_frame(ucontext_t* from,
                                                             const ucontext_t* to) noexcept;
}

}  // namespace fiberscope
