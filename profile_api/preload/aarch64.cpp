// The wrapper of swapcontext; see swap.hpp. The C library's has no spare register to carry the
// leaving task in. So this saves with getcontext, edits the result into a call of the second half
// that returns to the program, and leaves with setcontext. Those are the same two system calls.
#include <array>

#include "swap.hpp"

using namespace fiberscope;

// getcontext is called from here, where the callee-saved registers are still the program's.
asm(R"(
  .pushsection .text
  .balign 4
  .globl swapcontext
  .type swapcontext, %function
swapcontext:
  .cfi_startproc
  hint 34  // bti c
  stp x29, x30, [sp, -48]!
  .cfi_def_cfa_offset 48
  .cfi_offset x29, -48
  .cfi_offset x30, -40
  stp x0, x1, [sp, 16]
  mov x0, sp
  bl fiberscope_before_swap
  mov x16, x0
  ldp x0, x1, [sp, 16]
  cbz x16, 1f
  blr x16
  mov x1, sp
  bl fiberscope_leave_swap
  ldp x29, x30, [sp], 48
  .cfi_remember_state
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  ret
1:
  .cfi_restore_state
  ldp x29, x30, [sp], 48
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  b fiberscope_swap_with_frame
  .cfi_endproc
  .size swapcontext, . - swapcontext
  .popsection
)");

namespace {

struct alignas(16) Pushed {
  std::uintptr_t fp;
  std::uintptr_t return_address;
  ucontext_t* from;
  const ucontext_t* to;
  Task* leaving;

  [[nodiscard]] std::uintptr_t caller_sp() const noexcept {
    return reinterpret_cast<std::uintptr_t>(this + 1);
  }
};
static_assert(sizeof(Pushed) == 48);

using Get = int (*)(ucontext_t*);
using Set = int (*)(const ucontext_t*);
constexpr std::size_t kLink = 30;

struct Libc {
  Get get = nullptr;
  Set set = nullptr;
};

// makecontext sets up a call in the same fields as we do, so setcontext loads what it fills.
bool calls_are_set_up_as_expected(Get get, MakeContext make) noexcept {
  static ucontext_t context;
  alignas(16) std::array<std::byte, 256> stack;
  if (get(&context) != 0) return false;
  context.uc_stack = {stack.data(), 0, stack.size()};
  const mcontext_t& saved = context.uc_mcontext;
  context.uc_mcontext.regs[kLink] = 0;
  void (*const entry)() = [] {};
  make(&context, entry, 2, 11L, 22L);
  return saved.regs[0] == 11 && saved.regs[1] == 22 && saved.regs[kLink] != 0 &&
         saved.pc == reinterpret_cast<std::uintptr_t>(entry) &&
         saved.sp - reinterpret_cast<std::uintptr_t>(stack.data()) <= stack.size();
}

const Libc kLibc = [] {
  const auto get = reinterpret_cast<Get>(next_if_in_libc("getcontext"));
  const auto set = reinterpret_cast<Set>(next_if_in_libc("setcontext"));
  const auto make = reinterpret_cast<MakeContext>(next_if_in_libc("makecontext"));
  const bool usable = next_if_in_libc("swapcontext") != nullptr && get != nullptr &&
                      set != nullptr && make != nullptr && calls_are_set_up_as_expected(get, make);
  return usable ? Libc{get, set} : Libc{};
}();

}  // namespace

extern "C" {

// Null: use the wrapper with a frame.
[[gnu::used]] Get fiberscope_before_swap(Pushed& pushed) noexcept {
  if (kLibc.get == nullptr) return nullptr;
  note_resumption_at(reinterpret_cast<std::uintptr_t>(fiberscope_after_swap));
  pushed.leaving =
      leave_for_ucontext(*pushed.to, {pushed.return_address, pushed.caller_sp(), pushed.fp});
  return kLibc.get;
}

// Returns only if the switch fails.
[[gnu::used]] int fiberscope_leave_swap(int result, const Pushed& pushed) noexcept {
  if (result == 0) {
    mcontext_t& saved = pushed.from->uc_mcontext;
    saved.pc = reinterpret_cast<std::uintptr_t>(fiberscope_after_swap);
    saved.regs[0] = 0;
    saved.regs[1] = reinterpret_cast<std::uintptr_t>(pushed.leaving);
    saved.regs[kLink] = pushed.return_address;
    saved.sp = pushed.caller_sp();
    result = kLibc.set(pushed.to);
  }
  return fiberscope_after_swap(result, pushed.leaving);
}
}
