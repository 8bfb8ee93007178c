// Code that has no symbol, or only a poor one.
#include <set>

#include "analysis/stacks.hpp"
#include "naming.hpp"
#include "stackwalk/implied_row.hpp"
#include "stackwalk/self/safe_read.hpp"

namespace fiberscope::test {
namespace {

TEST(StrippedCode, IsNamedByTheStartOfItsFunction) {
  const TempDir folder;
  const std::string app = folder / "app";
  for (const std::string& program : {built("names-plain"), built("names-unindexed")}) {
    tool({"objcopy", "--strip-all", program, app});
    for (const char* function : {"crunch", "work"}) {
      const NmSymbol symbol = symbols_with(program, function)[0];
      for (const std::uint64_t address : {symbol.start, symbol.start + symbol.size - 1}) {
        EXPECT_EQ(name_at(app, address), fmt::format("app+{:#x}", symbol.start)) << program;
      }
    }
  }
}

TEST(StrippedCode, WithoutSectionsKeepsItsExports) {
  const TempDir folder;
  const std::string plugin = built_library("libnames-plugin.so");
  std::string bytes = read_file(plugin);
  auto& header = *reinterpret_cast<Elf64_Ehdr*>(bytes.data());
  header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
  write_file(folder / "bare", bytes);
  const std::uint64_t work = symbols_with(plugin, "work")[0].start;
  const std::uint64_t crunch = symbols_with(plugin, "crunch")[0].start;
  Profile profile = profile_at(folder / "bare", {work + 4, crunch + 4});
  profile.modules[1].bias = 0x7f0000000000;
  symbolize(profile, {});
  EXPECT_EQ(name_in(profile, {1, work + 4}), "work");
  EXPECT_EQ(name_in(profile, {1, crunch + 4}), fmt::format("bare+{:#x}", crunch));
}

TEST(StrippedCode, IsOneRowAFunctionAndKeepsItsAddresses) {
  const TempDir folder;
  tool({"objcopy", "--strip-all", built("names-plain"), folder / "app"});
  record_to(folder / "recording", {folder / "app"});
  fs::remove(folder / "app");
  const NmSymbol crunch = symbols_with(built("names-plain"), "crunch")[0];

  Profile unfinished = without_appended_names(folder / "recording");
  symbolize(unfinished, {});
  const Profile finished = read_profile_file(folder / "recording");
  for (const Profile* profile : {&finished, &std::as_const(unfinished)}) {
    Stacks stacks(*profile, {});
    std::set<std::uint64_t> addresses;
    for (const Sample& sample : profile->samples) {
      for (const StackFrame& frame : stacks.frames(StackKey::of(sample))) {
        const Location at = stacks.location(frame);
        if (at.module != 1 || at.address - crunch.start >= crunch.size) continue;
        addresses.insert(at.address);
        EXPECT_EQ(stacks.name(frame.function), fmt::format("app+{:#x}", crunch.start));
      }
    }
    EXPECT_GT(addresses.size(), 1U);
    EXPECT_THAT(profile->symbols.notes, Contains(HasSubstr("no names for " + folder / "app")));
  }
}

TEST(StrippedCode, OfTheCLibraryIsStillFoldedAtTheRoot) {
  Profile profile;
  profile.modules[1] = {.id = 1, .path = "/gone/libc.so.6"};
  profile.modules[2] = {.id = 2, .path = "/gone/app"};
  profile.loaded_functions[{1, 0x100}] = {1, 0x100, 0x10, ""};
  profile.nodes.push_back({StackId::kEmpty, {1, 0x108}});
  profile.nodes.push_back({StackId{1}, {2, 0x20}});
  symbolize(profile, {});
  ASSERT_EQ(name_in(profile, {1, 0x108}), "libc.so.6+0x100");
  EXPECT_EQ(Stacks(profile, {.fold_plumbing = true}).frames({StackId{2}}).size(), 1U);
}

TEST(Assembly, HasTheNameOfItsLabelUntilAnotherFunctionBegins) {
  const std::string program = built("names-plain");
  const std::uint64_t label = symbols_with(program, "bare_label")[0].start;
  EXPECT_EQ(name_at(program, label + 399), "bare_label");
  EXPECT_EQ(name_at(program, label + 404), fmt::format("names-plain+{:#x}", label + 400));
}

struct StubInstruction {
  std::uint64_t address = 0;
  std::string mnemonic;
};

std::vector<StubInstruction> disassemble(const std::string& program, const std::string& section) {
  std::vector<StubInstruction> instructions;
  for (const std::string& line :
       split_lines(tool({"objdump", "-d", "--no-show-raw-insn", "-j", section, program}))) {
    StubInstruction next;
    char colon = 0;
    std::istringstream(line) >> std::hex >> next.address >> colon >> next.mnemonic;
    if (line.starts_with(' ') && colon == ':') instructions.push_back(next);
  }
  EXPECT_FALSE(instructions.empty()) << section;
  return instructions;
}

TEST(StubsOfLld, AreNotTakenForTheFunctionBeforeThem) {
  for (const char* section : {".plt", ".iplt"}) {
    const std::uint64_t address = disassemble(built("names-stubs"), section).at(0).address;
    EXPECT_EQ(name_at(built("names-stubs"), address), "[plt]") << section;
  }
}

TEST(StubsOfLld, AreBilledToTheirCaller) {
  const Seen seen = record({}, {built("names-stubs")}).seen;
  const Seen in_stubs = seen.through("[plt]");
  ASSERT_NE(in_stubs.size(), 0U) << seen.text();
  EXPECT_EQ(in_stubs.ending(StackEnd::kRoot).size(), in_stubs.size()) << in_stubs.text();
  EXPECT_NE(in_stubs.through("call_through_stubs").size(), 0U) << in_stubs.text();
}

#ifdef __x86_64__
TEST(StubsOfLld, UnwindFromEveryInstruction) {
  using Case = std::pair<std::string, std::string>;
  const std::string plain = built("names-stubs");
  const std::string guarded = built_library("libnames-guarded-stubs.so");
  for (const auto& [name, section] : {Case(plain, ".plt"), Case(plain, ".iplt"),
                                      Case(guarded, ".plt"), Case(guarded, ".plt.sec")}) {
    const std::string bytes = read_file(name);
    const auto module =
        describe_file({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()}, 0);
    const std::vector<StubInstruction> instructions = disassemble(name, section);
    std::uint64_t words = 0;  // On the stack, with the return address.
    for (const auto& [address, mnemonic] : instructions) {
      // Each stub pushes a number before it jumps to the first one of .plt.
      if (address % 16 == 0)
        words = section == ".plt" && address == instructions[0].address ? 2 : 1;
      if (mnemonic.starts_with("nop") || mnemonic == "xchg") continue;  // Padding.
      Registers registers;
      registers.values[processor::kPc] = address;
      registers.interrupted = true;
      const auto row = implied_row(registers, module.get(), 0, own_memory());
      EXPECT_EQ(row ? row->cfa_offset : 0, 8 * words) << fmt::format("{} {:x}", name, address);
      if (mnemonic.starts_with("push")) ++words;
    }
  }
}
#endif

}  // namespace
}  // namespace fiberscope::test
