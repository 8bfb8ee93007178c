// The rows of unwind information against libdw's, over whole libraries.
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>

#include "stackwalk/cfi_row.hpp"
#include "stackwalk/self/loaded_modules.hpp"

namespace fiberscope::test {
namespace {

using Kind = RegisterRule::Kind;

bool same_cfa(Dwarf_Frame* frame, const CfiRow& row) {
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count == 0) return false;
  if (!row.cfa_expression.empty()) return ops[0].atom == row.cfa_expression[0];
  return count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number == row.cfa_register &&
         ops[0].number2 == row.cfa_offset;
}

bool same_register(Dwarf_Frame* frame, unsigned number, const RegisterRule& rule) {
  std::array<Dwarf_Op, 3> room{};
  Dwarf_Op* ops = nullptr;
  std::size_t count = 0;
  if (dwarf_frame_register(frame, static_cast<int>(number), room.data(), &ops, &count) != 0) {
    return false;
  }
  const std::uint64_t offset = count > 1 && ops[1].atom == DW_OP_plus_uconst ? ops[1].number : 0;
  const bool is_value = count > 0 && ops[count - 1].atom == DW_OP_stack_value;
  switch (rule.kind) {
    // libdw fills in the ABI's defaults: a scratch register is undefined, and sp is the CFA.
    case Kind::kSame:
      return number == processor::kSp
                 ? is_value && offset == 0
                 : count == 0 && (processor::kHasLinkRegister || number != processor::kPc);
    case Kind::kUndefined: return count == 0 && ops != nullptr;
    case Kind::kAtOffset:
    case Kind::kIsOffset:
      return count > 0 && ops[0].atom == DW_OP_call_frame_cfa && offset == rule.value &&
             is_value == (rule.kind == Kind::kIsOffset);
    case Kind::kInRegister:
      return count == 1 && ops[0].atom == DW_OP_regx && ops[0].number == rule.value;
    case Kind::kAtExpression:
    case Kind::kIsExpression:
      return count > 1 && ops[1].atom == rule.expression[0] &&
             is_value == (rule.kind == Kind::kIsExpression);
  }
  return false;
}

bool same_row(Dwarf_Frame* frame, const std::optional<CfiRow>& row) {
  bool signal_frame = false;
  dwarf_frame_info(frame, nullptr, nullptr, &signal_frame);
  if (!row || row->signal_frame != signal_frame || !same_cfa(frame, *row)) return false;
  for (unsigned number = 0; number < row->registers.size(); ++number) {
    if (!same_register(frame, number, row->registers[number])) return false;
  }
  return true;
}

// Checks the first and the last address of every row, and every address that has none.
void compare_library(std::string_view name) {
  const ModuleList modules = LoadedModules().list();
  const auto found = std::ranges::find_if(
      modules, [&](const auto& module) { return module->path.find(name) != std::string::npos; });
  ASSERT_NE(found, modules.end());
  const Module& module = **found;
  const int descriptor = open(module.path.c_str(), O_RDONLY | O_CLOEXEC);
  elf_version(EV_CURRENT);
  Elf* elf = elf_begin(descriptor, ELF_C_READ_MMAP, nullptr);
  Dwarf_CFI* cfi = dwarf_getcfi_elf(elf);
  ASSERT_NE(cfi, nullptr);

  std::size_t rows = 0;
  std::vector<Dwarf_Addr> different;
  for (Dwarf_Addr address = module.code.low - module.bias, end = 0;
       address < module.code.high - module.bias; address = end) {
    const auto ours = [&](Dwarf_Addr at) { return find_row(module.tables, at + module.bias); };
    Dwarf_Frame* frame = nullptr;
    end = address + 1;
    if (dwarf_cfi_addrframe(cfi, address, &frame) != 0) {
      if (ours(address)) different.push_back(address);
      continue;
    }
    dwarf_frame_info(frame, nullptr, &end, nullptr);
    end = std::max(end, address + 1);
    if (!same_row(frame, ours(address)) || !same_row(frame, ours(end - 1))) {
      different.push_back(address);
    }
    std::free(frame);
    ++rows;
  }
  dwarf_cfi_end(cfi);
  elf_end(elf);
  close(descriptor);
  EXPECT_GT(rows, 10'000U);
  EXPECT_TRUE(different.empty()) << different.size() << " of " << rows << ", first at 0x"
                                 << std::hex << different.front();
}

TEST(Libdw, AgreesOverAllOfLibc) { compare_library("/libc.so"); }

TEST(Libdw, AgreesOverAllOfLibstdcxx) { compare_library("/libstdc++.so"); }

}  // namespace
}  // namespace fiberscope::test
