#include "scheduler_hooks/processor.hpp"

// Branch protection is spelt as hints, which every assembler takes and older processors skip.
asm(R"(
  .pushsection .text
  .balign 4
  .globl fiberscope_call_on_stack
  .hidden fiberscope_call_on_stack
  .type fiberscope_call_on_stack, %function
fiberscope_call_on_stack:
  .cfi_startproc
  hint 25  // paciasp, which is also a landing pad
  .cfi_negate_ra_state
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  mov sp, x2
  blr x1
  mov sp, x29
  .cfi_def_cfa_register sp
  ldp x29, x30, [sp], 16
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  hint 29  // autiasp
  .cfi_negate_ra_state
  ret
  .cfi_endproc
  .size fiberscope_call_on_stack, . - fiberscope_call_on_stack
  .popsection
)");

namespace fiberscope::processor {

// The architecture requires it of the generic timer.
bool has_steady_cycles() noexcept { return true; }

}  // namespace fiberscope::processor
