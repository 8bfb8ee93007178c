#include <elf.h>

#include <algorithm>

#include "abi.hpp"

namespace fiberscope::inspect {
namespace arm {
namespace {

// Both ptrace and perf give x0 to x30, the stack pointer and the pc.
Registers in_order(Words words) {
  Registers registers{words[32], words[31], words[29], true};
  std::copy_n(words.begin(), registers.others.size(), registers.others.begin());
  return registers;
}

// The pc is after the call's instruction, or on it if the kernel was going to restart it.
bool is_in_call(Words status, const fiberscope_unwind::ReadMemory& code) {
  constexpr std::uint32_t kSvc = 0xd4000001;
  std::array<std::uint32_t, 2> around{};
  code(status[32] - sizeof kSvc, around.data(), sizeof around);
  return std::ranges::count(around, kSvc) != 0;
}

}  // namespace
}  // namespace arm

constexpr Abi kArmAbi{
    .machine = EM_AARCH64,
    .code_address_mask = (std::uint64_t{1} << 48) - 1,
    .status_words = 34,
    .registers_of_status = arm::in_order,
    .thread_pointer_of_status = [](Words) { return std::uint64_t{0}; },
    .is_in_system_call = arm::is_in_call,
    // The result has replaced the call's first argument by the time of the stop.
    .restart_interrupted_call = [](std::span<std::uint64_t>) { return false; },
    .call_arguments = {0, 1, 2},
    .perf_register_mask = (std::uint64_t{1} << 33) - 1,
    .registers_of_perf = arm::in_order,
    .jmp_buf = {.fp = 80, .sp = 104, .pc = 88, .rotation = 0, .mangles_fp = false},
};

}  // namespace fiberscope::inspect
