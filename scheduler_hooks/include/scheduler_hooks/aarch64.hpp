// What the hooks know about AArch64.
#pragma once

#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cstdint>

#include "base/futex_compare.hpp"

namespace fiberscope::processor {

inline constexpr std::size_t kArgumentRegisters = 8;
inline constexpr bool kCallPushesReturnAddress = false;

// Not `yield`, which takes no time on a core with one hardware thread.
inline void relax() noexcept { asm volatile("isb"); }

// The generic timer: the core's own cycle counter is closed to programs. Without the barrier it may
// be read long before the instructions that precede it.
inline std::uint64_t read_cycles() noexcept {
  std::uint64_t count = 0;
  asm volatile("isb\n mrs %0, cntvct_el0" : "=r"(count));
  return count;
}

[[gnu::always_inline]] inline std::uintptr_t caller_stack_pointer() noexcept {
#ifdef __clang__
  // Its __builtin_dwarf_cfa gives the frame pointer here.
  return reinterpret_cast<std::uintptr_t>(__builtin_sponentry());
#else
  return reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
#endif
}

// It grows with the vectors of SVE and SME.
inline std::size_t signal_frame_bytes() noexcept {
  return static_cast<std::size_t>(sysconf(_SC_MINSIGSTKSZ));
}

inline std::uintptr_t stack_pointer_of(const ucontext_t& context) noexcept {
  return context.uc_mcontext.sp;
}

inline std::uintptr_t pc_of(const ucontext_t& context) noexcept { return context.uc_mcontext.pc; }

// It may change errno. The word is compared by the kernel, since code need not be readable.
inline bool follows_system_call(const ucontext_t& context) noexcept {
  constexpr std::uint32_t kSvc = 0xd4000001;
  return equal_by_futex(context.uc_mcontext.pc - sizeof kSvc, std::as_bytes(std::span(&kSvc, 1)));
}

// The stack pointer and the pc in a jmp_buf of the C library, which XORs both with `guard`.
inline std::array<std::uintptr_t, 2> jump_target(const void* buffer,
                                                 std::uintptr_t guard) noexcept {
  const auto* words = static_cast<const std::uintptr_t*>(buffer);
  return {words[13] ^ guard, words[11] ^ guard};
}

}  // namespace fiberscope::processor
