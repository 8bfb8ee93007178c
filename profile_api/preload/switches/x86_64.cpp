// The hooks and stubs of hook.hpp, and the wrappers of setjmp.

#include <algorithm>
#include <cstring>

#include "hook.hpp"

// Above its return address a hook finds the StubHeader. `above` is the distance from that return
// address to the stack pointer at the site. Its unwind entry leaves out the stub, which has none.
asm(R"(
  .macro fiberscope_hook name, above, cfa, pc_at, keeps_flags
  .globl \name
  .hidden \name
  .type \name, @function
  .balign 16
\name:
  .cfi_startproc
  .cfi_def_cfa_offset \cfa
  .cfi_offset %rip, \pc_at
  endbr64
  .if \keeps_flags
  pushfq
  .cfi_adjust_cfa_offset 8
  lea -128(%rsp), %rsp
  .cfi_adjust_cfa_offset 128
  .else
  lea -136(%rsp), %rsp
  .cfi_adjust_cfa_offset 136
  .endif
  mov %rax, (%rsp)
  mov %rdx, 8(%rsp)
  mov %rcx, 16(%rsp)
  mov %rbx, 24(%rsp)
  .cfi_rel_offset %rbx, 24
  mov %rsi, 32(%rsp)
  mov %rdi, 40(%rsp)
  mov %rbp, 48(%rsp)
  lea 136 + \above(%rsp), %rax
  mov %rax, 56(%rsp)
  .irp number, 8, 9, 10, 11, 12, 13, 14, 15
  mov %r\number, 8 * \number(%rsp)
  .endr
  mov %rsp, %rbx
  .cfi_def_cfa_register %rbx
  mov %rsp, %rdi
  mov 144(%rsp), %rsi
  and $-16, %rsp
  call fiberscope_on_switch
  mov %rbx, %rsp
  .cfi_def_cfa_register %rsp
  mov (%rsp), %rax
  mov 8(%rsp), %rdx
  mov 16(%rsp), %rcx
  mov 24(%rsp), %rbx
  .cfi_restore %rbx
  mov 32(%rsp), %rsi
  mov 40(%rsp), %rdi
  .irp number, 8, 9, 10, 11
  mov 8 * \number(%rsp), %r\number
  .endr
  .if \keeps_flags
  lea 128(%rsp), %rsp
  .cfi_adjust_cfa_offset -128
  popfq
  .cfi_adjust_cfa_offset -8
  .else
  lea 136(%rsp), %rsp
  .cfi_adjust_cfa_offset -136
  .endif
  ret
  .cfi_endproc
  .size \name, . - \name
  .endm

  .macro fiberscope_setjmp name, index
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  endbr64
  cmpq $0, fiberscope_next_setjmps + 8 * \index(%rip)
  jne 1f
  .irp saved, rdi, rsi, rsi
  push %\saved
  .cfi_adjust_cfa_offset 8
  .endr
  call fiberscope_look_up_setjmps
  .irp saved, rsi, rsi, rdi
  pop %\saved
  .cfi_adjust_cfa_offset -8
  .endr
1:
  mov fiberscope_last_setjmp@gottpoff(%rip), %rax
  mov (%rsp), %rdx
  lea 8(%rsp), %rcx
  mov %rdx, %fs:(%rax)
  mov %rcx, %fs:8(%rax)
  mov %rbp, %fs:16(%rax)
  jmp *fiberscope_next_setjmps + 8 * \index(%rip)
  .cfi_endproc
  .size \name, . - \name
  .endm

  .macro fiberscope_vectors name, saves
  .globl \name
  .hidden \name
  .type \name, @function
\name:
  .cfi_startproc
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7
  .if \saves
  movups %xmm\number, 16 * \number(%rdi)
  .else
  movups 16 * \number(%rdi), %xmm\number
  .endif
  .endr
  ret
  .cfi_endproc
  .size \name, . - \name
  .endm

  .pushsection .text
  fiberscope_vectors fiberscope_save_vectors, 1
  fiberscope_vectors fiberscope_load_vectors, 0
  fiberscope_hook fiberscope_hook_at_entry, 16, 24, -8, 0
  fiberscope_hook fiberscope_hook_inline, 152, 152, -136, 1

  .globl fiberscope_hook_copying
  .hidden fiberscope_hook_copying
  .type fiberscope_hook_copying, @function
fiberscope_hook_copying:
  .cfi_startproc
  endbr64
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  .irp argument, r9, r8, rcx, rdx, rsi, rdi
  push %\argument
  .cfi_adjust_cfa_offset 8
  .endr
  mov %rsp, %rdi
  mov %r11, %rsi
  call fiberscope_on_copying_switch
  add $56, %rsp
  .cfi_def_cfa_offset 8
  .cfi_restore %rbp
  ret
  .cfi_endproc
  .size fiberscope_hook_copying, . - fiberscope_hook_copying

  fiberscope_setjmp setjmp, 0
  fiberscope_setjmp _setjmp, 1
  fiberscope_setjmp __sigsetjmp, 2
  .popsection
)");

extern "C" {
[[gnu::visibility("hidden")]] void fiberscope_hook_at_entry();
[[gnu::visibility("hidden")]] void fiberscope_hook_inline();
[[gnu::visibility("hidden")]] void fiberscope_hook_copying();
}

namespace fiberscope::processor {
namespace {

class Assembler {
 public:
  explicit Assembler(std::uint8_t* start) noexcept : next_(start) {}

  [[nodiscard]] std::uint8_t* next() const noexcept { return next_; }
  [[nodiscard]] std::uintptr_t address() const noexcept {
    return reinterpret_cast<std::uintptr_t>(next_);
  }

  void bytes(std::initializer_list<std::uint8_t> code) noexcept {
    next_ = std::ranges::copy(code, next_).out;
  }
  // An instruction that ends in a 32-bit offset from its own end.
  void relative(std::initializer_list<std::uint8_t> opcode, const void* target) noexcept {
    bytes(opcode);
    const auto distance =
        static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(target) - (address() + 4));
    std::memcpy(next_, &distance, sizeof distance);
    next_ += sizeof distance;
  }

  void displaced(const SwitchSite& site, std::uintptr_t from) noexcept {
    std::memcpy(next_, site.displaced.data(), site.displaced_size);
    if (site.relative_at != 0) {
      std::uint32_t distance = 0;
      std::memcpy(&distance, next_ + site.relative_at, sizeof distance);
      distance += static_cast<std::uint32_t>(from - address());
      std::memcpy(next_ + site.relative_at, &distance, sizeof distance);
    }
    next_ += site.displaced_size;
  }

 private:
  std::uint8_t* next_;
};

}  // namespace

// Half of what a 32-bit offset reaches.
const std::uintptr_t kStubReach = std::uintptr_t{1} << 30;

StubCode write_stub(StubHeader& header, std::span<std::uint8_t> room) noexcept {
  const SwitchSite& site = header.site;
  const std::uintptr_t at = header.bias + site.address;
  Assembler code(room.data());
  StubCode stub{.jump = {0xe9}, .jump_size = 5};
  const auto to_stub = static_cast<std::uint32_t>(code.address() - (at + stub.jump_size));
  std::memcpy(&stub.jump[1], &to_stub, sizeof to_stub);

  if (site.kind == SwitchKind::kCopy) {
    header.hook = reinterpret_cast<std::uintptr_t>(fiberscope_hook_copying);
    code.relative({0x4c, 0x8d, 0x1d}, &header);  // lea header, %r11
    code.relative({0xff, 0x25}, &header.hook);   // jmp *hook
    header.original = code.address();
    code.bytes({0xf3, 0x0f, 0x1e, 0xfa});  // endbr64
  } else {
    header.hook = reinterpret_cast<std::uintptr_t>(site.at_entry ? fiberscope_hook_at_entry
                                                                 : fiberscope_hook_inline);
    if (!site.at_entry) {
      code.bytes({0x48, 0x8d, 0x64, 0x24, 0x80});    // lea -128(%rsp), %rsp: past the red zone
      code.relative({0xff, 0x35}, &header.site_pc);  // push site_pc
    }
    code.relative({0xff, 0x35}, &header.self);  // push self
    code.relative({0xff, 0x15}, &header.hook);  // call *hook
    stub.hooked_at = static_cast<std::size_t>(code.next() - room.data());
    const std::uint8_t pushed = site.at_entry ? 8 : 144;
    code.bytes({0x48, 0x8d, 0xa4, 0x24, pushed, 0, 0, 0});  // lea pushed(%rsp), %rsp
  }
  code.displaced(site, at);
  code.relative({0xe9}, reinterpret_cast<const void*>(at + site.displaced_size));  // jmp
  stub.size = static_cast<std::size_t>(code.next() - room.data());
  return stub;
}

}  // namespace fiberscope::processor
