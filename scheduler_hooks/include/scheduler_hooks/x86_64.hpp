// What the hooks know about x86-64.
#pragma once

#include <ucontext.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace fiberscope::processor {

inline constexpr std::size_t kArgumentRegisters = 6;
inline constexpr bool kCallPushesReturnAddress = true;

inline void relax() noexcept { __builtin_ia32_pause(); }

inline std::uint64_t read_cycles() noexcept { return __builtin_ia32_rdtsc(); }

// The stack pointer at the call of the function that this is inlined into.
[[gnu::always_inline]] inline std::uintptr_t caller_stack_pointer() noexcept {
  return reinterpret_cast<std::uintptr_t>(__builtin_dwarf_cfa());
}

// With AVX-512. The kernel's own figure counts the tiles of AMX, which few programs ask for.
inline std::size_t signal_frame_bytes() noexcept { return 3584; }

inline std::uintptr_t stack_pointer_of(const ucontext_t& context) noexcept {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RSP]);
}

inline std::uintptr_t pc_of(const ucontext_t& context) noexcept {
  return static_cast<std::uintptr_t>(context.uc_mcontext.gregs[REG_RIP]);
}

// The `syscall` instruction leaves its return address in rcx.
inline bool follows_system_call(const ucontext_t& context) noexcept {
  return context.uc_mcontext.gregs[REG_RCX] == context.uc_mcontext.gregs[REG_RIP];
}

// The stack pointer and the pc in a jmp_buf of the C library, which XORs both with `guard`.
inline std::array<std::uintptr_t, 2> jump_target(const void* buffer,
                                                 std::uintptr_t guard) noexcept {
  const auto* words = static_cast<const std::uintptr_t*>(buffer);
  return {std::rotr(words[6], 17) ^ guard, std::rotr(words[7], 17) ^ guard};
}

}  // namespace fiberscope::processor
