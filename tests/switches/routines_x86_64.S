// The routines of routines.h, and some that only look like them. Those with no .cfi lines have no
// unwind entry, as much hand-written code has none.

  .macro routine name
  .globl \name
  .hidden \name
  .type \name, @function
  .balign 16
\name:
  .endm

  .macro push_saved
  .irp saved, rbp, rbx, r12, r13, r14, r15
  push %\saved
  .endr
  .endm

  .macro pop_saved
  .irp saved, r15, r14, r13, r12, rbx, rbp
  pop %\saved
  .endr
  .endm

  .macro save_in record
  lea 8(%rsp), %rax
  mov %rax, (\record)
  mov (%rsp), %rax
  mov %rax, 8(\record)
  mov %rbx, 16(\record)
  mov %rbp, 24(\record)
  .irp number, 12, 13, 14, 15
  mov %r\number, 8 * \number - 64(\record)
  .endr
  .endm

  .macro resume_from record
  mov 16(\record), %rbx
  mov 24(\record), %rbp
  .irp number, 12, 13, 14, 15
  mov 8 * \number - 64(\record), %r\number
  .endr
  mov (\record), %rsp
  jmp *8(\record)
  .endm

  .text
routine start_task
  .cfi_startproc
  .cfi_undefined %rip
  mov %rax, %rdi
  call task_main@PLT
  ud2
  .cfi_endproc

routine swap_pushing
  push_saved
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop_saved
  ret

routine swap_records
  .cfi_startproc
  endbr64
  save_in %rdi
  resume_from %rsi
  .cfi_endproc

routine swap_handing
  lea -0x48(%rsp), %rsp
  stmxcsr (%rsp)
  mov %r15, 0x18(%rsp)
  mov %rbx, 0x20(%rsp)
  mov %r13, 0x28(%rsp)
  mov %rbp, 0x30(%rsp)
  mov %r12, 0x38(%rsp)
  mov %r14, 0x40(%rsp)
  mov %rsp, %rax
  mov %rdi, %rsp
  mov 0x48(%rsp), %r8
  mov 0x18(%rsp), %r15
  mov 0x20(%rsp), %rbx
  mov 0x28(%rsp), %r13
  mov 0x30(%rsp), %rbp
  mov 0x38(%rsp), %r12
  mov 0x40(%rsp), %r14
  lea 0x50(%rsp), %rsp
  jmp *%r8

// A compiler has saved the registers, and a few instructions in the middle do the rest. It traps if
// the red zone, the flags or a scratch register change on the way.
routine swap_inlined
  .cfi_startproc
  .irp saved, rbp, rbx, r12, r13, r14, r15
  push %\saved
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %\saved, 0
  .endr
  mov %rdi, -8(%rsp)
  mov %rsi, %r11
  cmp %rdi, %rdi
  jmp 1f
1:
  lea 2f(%rip), %rax
  mov %rax, 8(%rdi)
  mov %rsp, (%rdi)
  mov (%rsi), %rsp
  jmp *8(%rsi)
2:
  jne 3f
  cmp -8(%rsp), %r11
  jne 3f
  .cfi_remember_state
  .irp saved, r15, r14, r13, r12, rbx, rbp
  pop %\saved
  .cfi_adjust_cfa_offset -8
  .cfi_restore %\saved
  .endr
  ret
3:
  .cfi_restore_state
  ud2
  .cfi_endproc

routine own_setjmp
  save_in %rdi
  xor %eax, %eax
  ret

routine own_longjmp
  mov $1, %eax
  resume_from %rdi

routine launch_on
  mov %rdi, %rsp
  xor %ebp, %ebp
  push $0
  jmp *%rsi

  .weak copy_out, copy_in
routine swap_copying
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp saved, rbx, r12, r13, r14, r15, r15
  push %\saved
  .endr
  mov %rsp, %rdi
  call copy_out@PLT
  test %rax, %rax
  js 1f
  mov %rax, %rdi
  sub %rsp, %rdi
  add %rdi, %rsp
  add %rdi, %rbp
  call copy_in@PLT
  xor %eax, %eax
1:
  .irp saved, r15, r15, r14, r13, r12, rbx, rbp
  pop %\saved
  .endr
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc

// It keeps its stack pointers XORed with a secret.
routine swap_scrambling
  push_saved
  mov %rsp, %rax
  xor %rdx, %rax
  mov %rax, (%rdi)
  xor %rdx, %rsi
  mov %rsi, %rsp
  pop_saved
  ret

// The hook would not keep that register.
routine swap_with_vector
  push_saved
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  movups %xmm0, (%rdx)
  pop_saved
  ret

// It saves too little to be taken for a switch, unless the user says that it is one.
routine swap_sparing
  mov %rsp, (%rdi)
  mov %rbx, 8(%rdi)
  mov (%rsi), %rsp
  mov 8(%rsi), %rbx
  jmp *%rdx

routine swap_with_two_entries
  push %rbp
.Lsecond_entry:
  .irp saved, rbx, r12, r13, r14, r15
  push %\saved
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  pop_saved
  ret

// It leaves the frame pointer as it is, so only its name can tell that it starts a task.
routine launch_by_call
  mov %rdi, %rsp
  mov %rdx, %rdi
  call *%rsi
  ud2

routine call_on_stack
  push %rbp
  mov %rsp, %rbp
  mov %rdi, %rsp
  call *%rsi
  mov %rbp, %rsp
  pop %rbp
  ret

// As vectorised cryptography does, it keeps the old stack pointer in its aligned frame.
routine realign_by_hand
  push_saved
  mov %rsp, %rax
  sub $256, %rsp
  and $-64, %rsp
  mov %rax, 128(%rsp)
  call *%rdi
  mov 128(%rsp), %rsp
  pop_saved
  ret

  .skip 256, 0xcc
routine enter_second
  push $0
  jmp .Lsecond_entry

  .section .note.GNU-stack, "", @progbits
