// The hooks and stubs of hook.hpp, and the wrappers of setjmp.

#include <cstring>

#include "hook.hpp"

// The stub has pushed x16, x30, the StubHeader and the site's pc. A hook's unwind entry leaves out
// the stub, which has none: `pc_at` is which of those words it takes for its return address.
asm(R"(
  .macro fiberscope_hook name, pc_at
  .globl \name
  .hidden \name
  .type \name, %function
  .balign 16
\name:
  .cfi_startproc
  .cfi_def_cfa_offset 32
  .cfi_offset x30, \pc_at
  hint 34  // bti c
  sub sp, sp, 272
  .cfi_def_cfa_offset 304
  .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18,19,20,21,22,23,24,25,26,27,28,29
  str x\number, [sp, 8 * \number]
  .endr
  mrs x0, nzcv
  stp x0, x30, [sp, 256]
  ldp x0, x1, [sp, 272]
  str x0, [sp, 8 * 16]
  add x0, sp, 304
  stp x1, x0, [sp, 8 * 30]
  mov x0, sp
  ldr x1, [sp, 288]
  bl fiberscope_on_switch
  ldp x0, x30, [sp, 256]
  msr nzcv, x0
  .irp number, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,17,18
  ldr x\number, [sp, 8 * \number]
  .endr
  add sp, sp, 272
  .cfi_def_cfa_offset 32
  ret
  .cfi_endproc
  .size \name, . - \name
  .endm

  .macro fiberscope_setjmp name, index
  .globl \name
  .type \name, %function
\name:
  .cfi_startproc
  hint 34
1:
  adrp x16, fiberscope_next_setjmps + 8 * \index
  ldr x16, [x16, :lo12:fiberscope_next_setjmps + 8 * \index]
  cbz x16, 2f
  adrp x2, :gottprel:fiberscope_last_setjmp
  ldr x2, [x2, :gottprel_lo12:fiberscope_last_setjmp]
  mrs x3, tpidr_el0
  add x2, x2, x3
  mov x3, sp
  stp x30, x3, [x2]
  str x29, [x2, 16]
  br x16
2:
  stp x0, x1, [sp, -32]!
  .cfi_def_cfa_offset 32
  str x30, [sp, 16]
  .cfi_offset x30, -16
  bl fiberscope_look_up_setjmps
  ldr x30, [sp, 16]
  ldp x0, x1, [sp], 32
  .cfi_def_cfa_offset 0
  .cfi_restore x30
  b 1b
  .cfi_endproc
  .size \name, . - \name
  .endm

  .macro fiberscope_vectors name, move
  .globl \name
  .hidden \name
  .type \name, %function
\name:
  .cfi_startproc
  .irp number, 0,1,2,3,4,5,6,7
  \move q\number, [x0, 16 * \number]
  .endr
  ret
  .cfi_endproc
  .size \name, . - \name
  .endm

  .pushsection .text
  fiberscope_vectors fiberscope_save_vectors, str
  fiberscope_vectors fiberscope_load_vectors, ldr
  fiberscope_hook fiberscope_hook_at_entry, -24
  fiberscope_hook fiberscope_hook_inline, -8

  .globl fiberscope_hook_copying
  .hidden fiberscope_hook_copying
  .type fiberscope_hook_copying, %function
fiberscope_hook_copying:
  .cfi_startproc
  hint 34
  stp x0, x1, [sp, -80]!
  .cfi_def_cfa_offset 80
  stp x2, x3, [sp, 16]
  stp x4, x5, [sp, 32]
  stp x6, x7, [sp, 48]
  stp x29, x30, [sp, 64]
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x0, sp
  mov x1, x17
  bl fiberscope_on_copying_switch
  ldp x29, x30, [sp, 64]
  add sp, sp, 80
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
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

std::uint32_t jump_between(std::uintptr_t from, std::uintptr_t to) noexcept {
  return 0x14000000U | (static_cast<std::uint32_t>((to - from) >> 2) & 0x03ffffffU);
}

class Assembler {
 public:
  explicit Assembler(std::uint8_t* start) noexcept : start_(start) {}

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::uintptr_t address() const noexcept {
    return reinterpret_cast<std::uintptr_t>(start_ + size_);
  }

  void word(std::uint32_t code) noexcept {
    std::memcpy(start_ + size_, &code, sizeof code);
    size_ += sizeof code;
  }
  void load(std::uint32_t number, const void* literal) noexcept {
    const std::uintptr_t words = (reinterpret_cast<std::uintptr_t>(literal) - address()) >> 2;
    word(0x58000000U | ((static_cast<std::uint32_t>(words) & 0x7ffffU) << 5) | number);
  }

 private:
  std::uint8_t* start_;
  std::size_t size_ = 0;
};

}  // namespace

// A little less than a `b` reaches.
const std::uintptr_t kStubReach = std::uintptr_t{127} << 20;

StubCode write_stub(StubHeader& header, std::span<std::uint8_t> room) noexcept {
  const SwitchSite& site = header.site;
  const std::uintptr_t at = header.bias + site.address;
  Assembler code(room.data());
  StubCode stub{.jump_size = 4};
  const std::uint32_t to_stub = jump_between(at, code.address());
  std::memcpy(stub.jump.data(), &to_stub, sizeof to_stub);

  if (site.kind == SwitchKind::kCopy) {
    // The routine has signed its return address by now, and the wrapper gives it another.
    const std::uint32_t before =
        at > header.bias + site.start ? *reinterpret_cast<const std::uint32_t*>(at - 4) : 0;
    const bool is_signed = (before & 0xffffffbf) == 0xd503233f;  // paciasp or pacibsp
    header.hook = reinterpret_cast<std::uintptr_t>(fiberscope_hook_copying);
    if (is_signed) code.word(before | 0x80);  // autiasp or autibsp
    code.load(17, &header.self);
    code.load(16, &header.hook);
    code.word(0xd61f0200);  // br x16
    header.original = code.address();
    if (is_signed) code.word(before);
  } else {
    header.hook = reinterpret_cast<std::uintptr_t>(site.at_entry ? fiberscope_hook_at_entry
                                                                 : fiberscope_hook_inline);
    code.word(0xa9be7bf0);  // stp x16, x30, [sp, -32]!
    code.load(16, &header.self);
    code.load(30, &header.site_pc);
    code.word(0xa9017bf0);  // stp x16, x30, [sp, 16]
    code.load(16, &header.hook);
    code.word(0xd63f0200);  // blr x16
    stub.hooked_at = code.size();
    code.word(0xa8c27bf0);  // ldp x16, x30, [sp], 32
  }
  std::uint32_t displaced = 0;
  std::memcpy(&displaced, site.displaced.data(), sizeof displaced);
  code.word(displaced);
  code.word(jump_between(code.address(), at + sizeof displaced));
  stub.size = code.size();
  return stub;
}

}  // namespace fiberscope::processor
