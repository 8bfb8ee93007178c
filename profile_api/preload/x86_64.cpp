// The wrapper of swapcontext; see swap.hpp.
#include <csignal>

#include "swap.hpp"

using namespace fiberscope;

// The C library saves r8 and r9 in a context, and restores them. They carry the leaving task and
// the return address.
asm(R"(
  .pushsection .text
  .globl swapcontext
  .type swapcontext, @function
swapcontext:
  .cfi_startproc
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  push %rbp
  .cfi_adjust_cfa_offset 8
  mov %rsp, %rdi
  call fiberscope_before_swap
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  test %rdx, %rdx
  jz fiberscope_swap_with_frame
  mov %rax, %r8
  pop %r9
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %r9
  call *%rdx
fiberscope_swap_resumes:
  push %r9
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rip, -8
  mov %eax, %edi
  mov %r8, %rsi
  jmp fiberscope_after_swap
  .cfi_endproc
  .size swapcontext, . - swapcontext
  .popsection
)");

namespace {

struct Pushed {
  std::uintptr_t fp;
  const ucontext_t* to;
  ucontext_t* from;
  std::uintptr_t return_address;
};

using Swap = int (*)(ucontext_t*, const ucontext_t*);

struct Plan {
  Task* leaving;
  Swap swap;  // Null: use the wrapper with a frame.
};

// r8 and r9 are the fifth and sixth arguments of a call. That they are restored needs no trial:
// makecontext passes arguments in them.
__attribute__((no_sanitize("undefined"))) bool saves_r8_and_r9(Swap swap) noexcept {
  static ucontext_t context;
  using WithSix = int (*)(ucontext_t*, const ucontext_t*, long, long, long, long);
  const auto with_six = reinterpret_cast<WithSix>(reinterpret_cast<void (*)()>(swap));
  pthread_sigmask(SIG_SETMASK, nullptr, &context.uc_sigmask);
  const greg_t* saved = context.uc_mcontext.gregs;
  return with_six(&context, &context, 0, 0, 11, 22) == 0 && saved[REG_R8] == 11 &&
         saved[REG_R9] == 22;
}

const Swap kLibcSwap = [] {
  const auto swap = reinterpret_cast<Swap>(next_if_in_libc("swapcontext"));
  return swap != nullptr && saves_r8_and_r9(swap) ? swap : nullptr;
}();

}  // namespace

extern "C" {

[[gnu::visibility("hidden")]] extern const char fiberscope_swap_resumes;

[[gnu::used]] Plan fiberscope_before_swap(const Pushed& pushed) noexcept {
  if (kLibcSwap == nullptr) return {};
  note_resumption_at(reinterpret_cast<std::uintptr_t>(&fiberscope_swap_resumes));
  const auto sp = reinterpret_cast<std::uintptr_t>(&pushed + 1);
  return {leave_for_ucontext(*pushed.to, {pushed.return_address, sp, pushed.fp}), kLibcSwap};
}
}
