// A libFuzzer target for the parser of unwind information and for the walk that obeys it.
#include <cstdlib>

#include "stackwalk/self/safe_read.hpp"
#include "stackwalk/walk.hpp"

using namespace fiberscope;

namespace {

constexpr std::uintptr_t kCode = 0x1000;
constexpr std::uintptr_t kCodeBytes = 0x100;
constexpr std::uintptr_t kTables = 0x2000;

// Sound tables with one entry, whose instructions are these.
std::vector<std::uint8_t> tables_around(std::span<const std::uint8_t> instructions) {
  std::vector<std::uint8_t> out;
  const auto words = [&](std::initializer_list<std::uint64_t> values) {
    for (const std::uint64_t value : values) {
      for (int shift = 0; shift < 32; shift += 8) out.push_back((value >> shift) & 0xffU);
    }
  };
  // .eh_frame_hdr: version and encodings, .eh_frame, the count, and a pair of offsets.
  words({0x3b030301, kTables + 20, 1, kCode - kTables, 40});
  // The CIE: "zR", factors 1 and -8, the return column, absolute 4-byte pointers, and three no-ops.
  words({16, 0, 0x00527a01, 0x01007801 | processor::kReturn << 16, 0x00000003});
  words({13 + instructions.size(), 24, kCode, kCodeBytes});
  out.push_back(0);
  out.insert(out.end(), instructions.begin(), instructions.end());
  return out;
}

void walk_with(std::span<const std::uint8_t> tables) {
  auto module = std::make_shared<Module>();
  module->code = {kCode, kCode + kCodeBytes};
  module->tables = {{tables, kTables}, kTables};
  const auto code = std::make_unique<CodeMap>(ModuleList{module}, own_memory());

  // Half return addresses and half pointers into the stack. It is read through copies, so that a
  // read outside it would be one outside the scratch space.
  static std::array<std::uintptr_t, 64> stack;
  const auto low = reinterpret_cast<std::uintptr_t>(stack.data());
  for (std::size_t i = 0; i < stack.size(); ++i) {
    stack[i] = i % 2 == 0 ? low + 8 * (i * 7 % stack.size()) : kCode + 4 * i;
  }
  std::vector<std::byte> scratch(128);
  std::vector<Frame> frames(16);
  const Walk walked = walk(*code, Registers::at(InterruptedAddress{kCode + 8}, low + 8, low + 64),
                           {{low, low + sizeof stack}}, StackMemory(own_memory(), scratch), frames);
  if (walked.depth == 0 || walked.depth > frames.size()) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 3) return 0;
  std::vector<std::uint8_t> tables = tables_around({data + 3, size - 3});
  // The first three bytes may damage the tables' own structure.
  if (data[0] % 2 == 0) tables[data[1] % tables.size()] = data[2];
  if (data[0] % 4 == 0) tables[data[0] / 4 % tables.size()] = data[1];
  tables.shrink_to_fit();
  walk_with(tables);
  return 0;
}
