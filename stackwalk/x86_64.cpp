// Rows for the PLT stubs of lld and mold, which write no unwind information for them.
#include <array>

#include "stackwalk/implied_row.hpp"

namespace fiberscope {
namespace {

// Stubs have this size and are aligned to it.
using Stub = std::array<std::uint8_t, 16>;

// How many words the stub has pushed when it is at `offset`. Nothing if these bytes are no stub.
std::optional<std::uint64_t> words_pushed(const Stub& stub, std::size_t offset) noexcept {
  const auto has = [&](std::size_t at, std::uint8_t first, std::uint8_t second) {
    return stub[at] == first && stub[at + 1] == second;
  };
  const auto jumps_through_slot = [&](std::size_t at) { return has(at, 0xff, 0x25); };
  // push NUMBER; jmp HEADER, by which a function is bound at its first call.
  const auto binds = [&](std::size_t at) { return stub[at] == 0x68 && stub[at + 5] == 0xe9; };
  const std::size_t start = has(0, 0xf3, 0x0f) && has(2, 0x1e, 0xfa) ? 4 : 0;  // After endbr64.

  if (jumps_through_slot(start) && offset <= start) return 0;
  // mov NUMBER, %r11d comes first in mold's.
  if (has(start, 0x41, 0xbb) && jumps_through_slot(start + 6) && offset <= start + 6) return 0;
  if (jumps_through_slot(0) && binds(6)) return offset == 11 ? 1 : 0;
  if (start != 0 && binds(start)) return offset == start + 5 ? 1 : 0;
  // The header is entered with the number pushed, and pushes the module's.
  if (has(0, 0xff, 0x35) && jumps_through_slot(6) && offset <= 6) return offset == 6 ? 2 : 1;
  return std::nullopt;
}

}  // namespace

std::optional<CfiRow> implied_row(const Registers& registers, const Module* module, std::uintptr_t,
                                  const MemoryReader& memory) noexcept {
  // A stub calls nothing, so only a frame that was interrupted can be in one.
  if (!registers.interrupted || module == nullptr) return std::nullopt;
  const std::uintptr_t pc = registers.values[processor::kPc];
  const std::size_t offset = pc % sizeof(Stub);
  const auto stub = module->read_code<Stub>(pc - offset, memory);
  const auto pushed = stub ? words_pushed(*stub, offset) : std::nullopt;
  if (!pushed) return std::nullopt;
  constexpr std::uint64_t kWord = sizeof(std::uintptr_t);
  CfiRow row{.cfa_register = processor::kSp, .return_register = processor::kReturn};
  row.cfa_offset = (*pushed + 1) * kWord;
  row.registers[processor::kReturn] = {RegisterRule::Kind::kAtOffset, -kWord, {}};
  return row;
}

}  // namespace fiberscope
