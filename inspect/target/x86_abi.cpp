#include <elf.h>

#include <cerrno>

#include "abi.hpp"

namespace fiberscope::inspect {
namespace x86 {
namespace {

// Indexes of user_regs_struct.
constexpr std::size_t kResult = 10;
constexpr std::size_t kCallNumber = 15;
constexpr std::size_t kFsBase = 21;

// `order` has the index of each register, by its DWARF number. The last is the pc.
Registers pick(Words words, const std::array<std::uint8_t, 17>& order) {
  Registers registers{words[order[16]], words[order[7]], words[order[6]], true};
  for (std::size_t number = 0; number < 16; ++number) {
    registers.others.at(number) = words[order.at(number)];
  }
  return registers;
}

bool is_in_call(Words status) { return static_cast<std::int64_t>(status[kCallNumber]) >= 0; }

// The kernel restarts most calls by itself, but epoll_wait, sigtimedwait, semop and a socket's call
// with a timeout fail. It looks at the result after the stop, and with ERESTARTNOHAND it restarts
// any call unless a handler runs.
bool restart(std::span<std::uint64_t> status) {
  constexpr std::int64_t kRestartUnlessHandled = -514;
  constexpr std::uint64_t kClose = 3;  // The descriptor is gone, whatever the result.
  if (!is_in_call(status) || status[kCallNumber] == kClose ||
      static_cast<std::int64_t>(status[kResult]) != -EINTR) {
    return false;
  }
  status[kResult] = static_cast<std::uint64_t>(kRestartUnlessHandled);
  return true;
}

}  // namespace
}  // namespace x86

constexpr Abi kX86Abi{
    .machine = EM_X86_64,
    .code_address_mask = UINT64_MAX,
    .status_words = 27,
    .registers_of_status =
        [](Words status) {
          return x86::pick(status, {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16});
        },
    .thread_pointer_of_status = [](Words status) { return status[x86::kFsBase]; },
    .is_in_system_call = [](Words status, const auto&) { return x86::is_in_call(status); },
    .restart_interrupted_call = x86::restart,
    .call_arguments = {5, 4, 1},
    .perf_register_mask = 0xff01ff,  // ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15.
    .registers_of_perf =
        [](Words sampled) {
          return x86::pick(sampled, {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8});
        },
    .jmp_buf = {.fp = 8, .sp = 48, .pc = 56, .rotation = 17, .mangles_fp = true},
};

}  // namespace fiberscope::inspect
