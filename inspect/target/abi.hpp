// How the kernel and the C library lay out registers on each processor.
#pragma once

#include "../unwind/unwinder.hpp"

namespace fiberscope::inspect {

using fiberscope_unwind::Registers;
using Words = std::span<const std::uint64_t>;

struct Abi {
  std::uint16_t machine;
  std::uint64_t code_address_mask;  // The bits of a return address that are not its signature.

  // The general registers of a core file's NT_PRSTATUS note, which ptrace gives too.
  std::size_t status_words;
  Registers (*registers_of_status)(Words status);
  std::uint64_t (*thread_pointer_of_status)(Words status);  // Zero if another note has it.
  bool (*is_in_system_call)(Words status, const fiberscope_unwind::ReadMemory& code);
  // Has a call that a ptrace stop interrupted begin again. False if nothing was changed.
  bool (*restart_interrupted_call)(std::span<std::uint64_t> status);
  std::array<std::uint8_t, 3> call_arguments;  // The first of a system call, by DWARF number.

  std::uint64_t perf_register_mask;
  Registers (*registers_of_perf)(Words sampled);

  // The C library's jmp_buf: offsets in bytes. It XORs pointers with a secret, and may rotate them.
  struct {
    std::int32_t fp;
    std::int32_t sp;
    std::int32_t pc;
    int rotation;
    bool mangles_fp;
  } jmp_buf;
};

extern const Abi kX86Abi;
extern const Abi kArmAbi;

#ifdef __x86_64__
inline const Abi& own_abi() { return kX86Abi; }
#else
inline const Abi& own_abi() { return kArmAbi; }
#endif

}  // namespace fiberscope::inspect
