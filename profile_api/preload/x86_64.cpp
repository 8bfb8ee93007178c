// The wrapper of swapcontext, which must leave no frame of its own in the saved context: a program
// may resume that context again, long after the frame is gone.
#include <dlfcn.h>

#include <cstring>

#include "next_function.hpp"
#include "scheduler_hooks/ucontext_adapter.hpp"

using namespace fiberscope;

FIBERSCOPE_NEXT(swapcontext, int(ucontext_t*, const ucontext_t*));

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

struct Plan {
  Task* leaving;
  int (*swap)(ucontext_t*, const ucontext_t*);  // Null: use the wrapper with a frame.
};

// Another wrapper, such as a sanitizer's, keeps neither register, and has a frame of its own
// anyway.
const bool kNextIsLibc = [] {
  Dl_info home{};
  return dladdr(reinterpret_cast<void*>(next_swapcontext.get()), &home) != 0 &&
         std::strstr(home.dli_fname, "/libc.so") != nullptr;
}();

}  // namespace

extern "C" {

[[gnu::visibility("hidden")]] extern const char fiberscope_swap_resumes;

[[gnu::used]] Plan fiberscope_before_swap(const Pushed& pushed) noexcept {
  if (!kNextIsLibc) return {};
  const auto resumes = reinterpret_cast<std::uintptr_t>(&fiberscope_swap_resumes);
  if (swap_resumes_at.get() != resumes) swap_resumes_at.set(resumes);
  const auto sp = reinterpret_cast<std::uintptr_t>(&pushed + 1);
  return {leave_for_ucontext(*pushed.to, {pushed.return_address, sp, pushed.fp}),
          next_swapcontext.get()};
}

[[gnu::used]] int fiberscope_after_swap(int result, Task* leaving) noexcept {
  resume_from_ucontext(leaving);
  return result;
}

[[gnu::used]] int fiberscope_swap_with_frame(ucontext_t* from, const ucontext_t* to) noexcept {
  Task* leaving = leave_for_ucontext(*to, caller_context());
  return fiberscope_after_swap(next_swapcontext.get()(from, to), leaving);
}
}
