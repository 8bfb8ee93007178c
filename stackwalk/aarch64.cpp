#include <sys/auxv.h>

#include <csignal>

#include "stackwalk/implied_row.hpp"

namespace fiberscope {
namespace {

using Instruction = std::uint32_t;

// The kernel leaves a siginfo_t and a ucontext_t at a handler's CFA. The state of SVE and SME lies
// above them.
constexpr std::size_t kSignalFrameBytes = 4688;
constexpr std::size_t kSignalFrameRegisters = 312;
#ifndef FIBERSCOPE_OTHER_PROCESSOR
static_assert(kSignalFrameBytes == sizeof(siginfo_t) + sizeof(ucontext_t));
static_assert(kSignalFrameRegisters == sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs));
#endif

// Whether the pc is in the two instructions to which a signal handler returns. They lie in the
// vDSO, or under an emulator in no module. Kernels that give them unwind information describe only
// a frame record, which lacks the interrupted address.
bool is_signal_return(const Registers& registers, const MemoryReader& memory) noexcept {
  constexpr std::array<Instruction, 2> kCode = {0xd2801168,
                                                0xd4000001};  // mov x8, rt_sigreturn; svc 0
  const std::uintptr_t pc = registers.values[processor::kPc];
  const auto starts_at = [&](std::uintptr_t address) {
    return memory.equals(address, kCode.data(), sizeof kCode);
  };
  return starts_at(pc) || (registers.interrupted && starts_at(pc - sizeof(Instruction)));
}

CfiRow signal_return_row() noexcept {
  CfiRow row{.cfa_register = processor::kSp, .return_register = processor::kPc};
  row.signal_frame = true;
  // The stack pointer and the pc follow the others, as they do in DWARF's numbering.
  std::uint64_t offset = kSignalFrameRegisters;
  for (RegisterRule& rule : row.registers) {
    rule = {RegisterRule::Kind::kAtOffset, offset, {}};
    offset += sizeof(std::uint64_t);
  }
  return row;
}

// Zero, which is no instruction, if it cannot be read.
Instruction instruction_at(const Module& module, std::uintptr_t address,
                           const MemoryReader& memory) noexcept {
  if (address % sizeof(Instruction) != 0 || !module.code.contains(address)) return 0;
  return module.read_code<Instruction>(address, memory).value_or(0);
}

// PLT stubs and long-branch veneers work in x16 and x17, which the ABI sets aside for them.
bool prepares_stub_jump(Instruction instruction) noexcept {
  return (instruction & 0x9f00001f) == 0x90000010 ||  // adrp x16, page
         (instruction & 0xffc003ff) == 0xf9400211 ||  // ldr x17, [x16, offset]
         (instruction & 0xffc003ff) == 0x91000210 ||  // add x16, x16, offset
         instruction == 0xd503219f;                   // autia1716
}

std::optional<CfiRow> stub_row(const Module& module, std::uintptr_t pc,
                               const MemoryReader& memory) noexcept {
  constexpr Instruction kLandingPad = 0xd503245f;  // bti c
  constexpr Instruction kJumpX16 = 0xd61f0200;
  constexpr Instruction kJumpX17 = 0xd61f0220;
  constexpr Instruction kLazyBindingPush = 0xa9bf7bf0;  // stp x16, x30, [sp, -16]!
  constexpr int kLongestStub = 5;  // Up to four instructions lie between the push and the jump.
  const Instruction next = instruction_at(module, pc, memory);
  CfiRow row{.cfa_register = processor::kSp};
  if (next == kLandingPad || next == kLazyBindingPush) return row;
  if (next != kJumpX16 && next != kJumpX17 && !prepares_stub_jump(next)) return std::nullopt;
  for (int back = 0; back < kLongestStub; ++back) {
    const Instruction done = instruction_at(module, pc -= sizeof(Instruction), memory);
    if (done == kLazyBindingPush) row.cfa_offset = 16;
    if (!prepares_stub_jump(done)) break;
  }
  return row;
}

}  // namespace

std::optional<CfiRow> implied_row(const Registers& registers, const Module* module,
                                  std::uintptr_t room, const MemoryReader& memory) noexcept {
  if (registers.interrupted && module != nullptr) {
    if (auto row = stub_row(*module, registers.values[processor::kPc], memory)) return row;
  }
  // A fiber's root has no unwind information either. It has no room for a signal frame above it,
  // which spares it the system call that reads its instructions.
  if (room >= kSignalFrameBytes && is_signal_return(registers, memory)) return signal_return_row();
  return std::nullopt;
}

#ifdef FIBERSCOPE_OTHER_PROCESSOR
std::optional<std::uintptr_t> processor::pseudo_register(std::uint64_t) noexcept { return {}; }
#else
std::optional<std::uintptr_t> processor::pseudo_register(std::uint64_t number) noexcept {
  constexpr std::uint64_t kVectorGranules = 46;  // VG, in Arm's DWARF mapping.
  if (number != kVectorGranules || (getauxval(AT_HWCAP) & HWCAP_SVE) == 0) return std::nullopt;
  std::uintptr_t granules = 0;
  asm volatile(".inst 0x04e0e3e9  // cntd x9\n mov %0, x9" : "=r"(granules) : : "x9");
  return granules;
}
#endif

}  // namespace fiberscope
