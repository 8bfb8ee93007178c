#include "scheduler_hooks/processor.hpp"

#include <cpuid.h>

asm(R"(
  .pushsection .text
  .globl fiberscope_call_on_stack
  .hidden fiberscope_call_on_stack
  .type fiberscope_call_on_stack, @function
fiberscope_call_on_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size fiberscope_call_on_stack, . - fiberscope_call_on_stack
  .popsection
)");

namespace fiberscope::processor {

bool has_steady_cycles() noexcept {
  constexpr unsigned kPowerManagementLeaf = 0x80000007;
  constexpr unsigned kInvariantCounter = 1U << 8;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid(kPowerManagementLeaf, &unused, &unused, &unused, &features) != 0 &&
         (features & kInvariantCounter) != 0;
}

}  // namespace fiberscope::processor
