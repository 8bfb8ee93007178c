// What the hooks know about x86-64.
#pragma once

#include <ucontext.h>

#include <cstdint>

namespace fiberscope::processor {

inline void relax() noexcept { __builtin_ia32_pause(); }

inline std::uint64_t read_cycles() noexcept { return __builtin_ia32_rdtsc(); }

inline std::uintptr_t stack_pointer_of(const ucontext_t& context) noexcept {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RSP]);
}

inline std::uintptr_t pc_of(const ucontext_t& context) noexcept {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
}

}  // namespace fiberscope::processor
