// The routines of routines.h, and some that only look like them. Those with no .cfi lines have no
// unwind entry, as much hand-written code has none.

  .macro routine name
  .globl \name
  .hidden \name
  .type \name, %function
  .balign 16
\name:
  .endm

  // `pair` is stp or ldp. With x29 and x30, a frame has 160 bytes.
  .macro saved_registers pair, base, at
  \pair d8, d9, [\base, \at]
  \pair d10, d11, [\base, \at + 16]
  \pair d12, d13, [\base, \at + 32]
  \pair d14, d15, [\base, \at + 48]
  \pair x19, x20, [\base, \at + 64]
  \pair x21, x22, [\base, \at + 80]
  \pair x23, x24, [\base, \at + 96]
  \pair x25, x26, [\base, \at + 112]
  \pair x27, x28, [\base, \at + 128]
  .endm

  .macro push_saved
  sub sp, sp, 160
  saved_registers stp, sp, 0
  stp x29, x30, [sp, 144]
  .endm

  .macro pop_saved
  saved_registers ldp, sp, 0
  ldp x29, x30, [sp, 144]
  add sp, sp, 160
  .endm

  .macro save_in record
  mov x9, sp
  stp x9, x30, [\record]
  saved_registers stp, \record, 16
  str x29, [\record, 160]
  .endm

  .macro load_from record
  saved_registers ldp, \record, 16
  ldr x29, [\record, 160]
  ldp x9, x30, [\record]
  mov sp, x9
  .endm

  .text
routine start_task
  .cfi_startproc
  .cfi_undefined x30
  bl task_main
  brk 0
  .cfi_endproc

routine swap_pushing
  push_saved
  mov x9, sp
  str x9, [x0]
  mov sp, x1
  pop_saved
  ret

routine swap_records
  .cfi_startproc
  hint 34  // bti c
  save_in x0
  load_from x1
  br x30
  .cfi_endproc

routine swap_handing
  sub sp, sp, 176
  saved_registers stp, sp, 0
  stp x29, x30, [sp, 144]
  str x30, [sp, 168]
  mov x4, sp
  mov sp, x0
  saved_registers ldp, sp, 0
  ldp x29, x30, [sp, 144]
  mov x0, x4
  ldr x4, [sp, 168]
  add sp, sp, 176
  ret x4

// A compiler has saved the registers, and a few instructions in the middle do the rest. It traps if
// the flags or a scratch register change on the way.
routine swap_inlined
  .cfi_startproc
  push_saved
  .cfi_def_cfa_offset 160
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x16, x1
  mov x17, x1
  cmp x0, x0
  b 1f
1:
  adr x10, 2f
  mov x9, sp
  stp x9, x10, [x0]
  ldp x9, x10, [x1]
  mov sp, x9
  br x10
2:
  b.ne 3f
  cmp x16, x17
  b.ne 3f
  .cfi_remember_state
  pop_saved
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  ret
3:
  .cfi_restore_state
  brk 0
  .cfi_endproc

routine own_setjmp
  save_in x0
  mov w0, 0
  ret

routine own_longjmp
  load_from x0
  mov w0, 1
  ret

routine launch_on
  mov sp, x0
  mov x29, 0
  mov x30, 0
  mov x16, x1
  br x16

  .weak copy_out, copy_in
routine swap_copying
  .cfi_startproc
  push_saved
  add x29, sp, 144
  .cfi_def_cfa x29, 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x0, sp
  bl copy_out
  tbnz x0, 63, 1f
  mov x1, sp
  sub x0, x0, x1
  add sp, sp, x0
  add x29, x29, x0
  bl copy_in
  mov x0, 0
1:
  pop_saved
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  ret
  .cfi_endproc

// It keeps its stack pointers XORed with a secret.
routine swap_scrambling
  push_saved
  mov x9, sp
  eor x9, x9, x2
  str x9, [x0]
  eor x1, x1, x2
  mov sp, x1
  pop_saved
  ret

// The hook would not keep that register.
routine swap_with_vector
  push_saved
  mov x9, sp
  str x9, [x0]
  mov sp, x1
  str q0, [x2]
  pop_saved
  ret

// It saves too little to be taken for a switch, unless the user says that it is one.
routine swap_sparing
  mov x9, sp
  stp x9, x19, [x0]
  ldp x9, x19, [x1]
  mov sp, x9
  br x2

// It leaves the frame pointer as it is, so only its name can tell that it starts a task.
routine launch_by_call
  mov sp, x0
  blr x1
  brk 0

routine call_on_stack
  stp x29, x30, [sp, -16]!
  mov x29, sp
  mov sp, x0
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  ret

// As vectorised cryptography does, it keeps the old stack pointer in its aligned frame.
routine realign_by_hand
  push_saved
  mov x9, sp
  sub x10, sp, 256
  and sp, x10, -64
  str x9, [sp, 128]
  blr x0
  ldr x9, [sp, 128]
  mov sp, x9
  pop_saved
  ret

  .section .note.GNU-stack, "", %progbits
