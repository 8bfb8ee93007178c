// Lines and inlined calls, however the debug information is stored.
#include "naming.hpp"

namespace fiberscope::test {
namespace {

class DebugFiles : public testing::Test {
 protected:
  // "function file:line" for each frame at each byte of crunch(), as addr2line has them in the
  // program that nothing was done to.
  static Words true_frames() {
    Words command = {"addr2line",   "--functions", "--inlines",
                     "--basenames", "-e",          built("names-plain")};
    for (const std::uint64_t address : symbols_with(command.back(), "crunch")[0].addresses()) {
      command.push_back(fmt::format("{:x}", address));
    }
    const Words lines = split_lines(tool(command));
    Words frames;
    for (std::size_t i = 0; i + 1 < lines.size(); i += 2) {
      frames.push_back(lines[i] + " " + lines[i + 1].substr(0, lines[i + 1].find(' ')));
    }
    EXPECT_THAT(frames, Contains("mix subject.c:9"));
    return frames;
  }

  // The same by fiberscope. `origin` is the program that `file` was made from.
  Words frames_in(const std::string& file, const std::string& origin = built("names-plain"),
                  const SymbolOptions& options = {}) {
    Profile profile = profile_at(file, symbols_with(origin, "crunch")[0].addresses());
    symbolize(profile, options);
    notes = profile.symbols.notes;
    Words frames;
    for (const auto& entry : profile.symbols.frames) {
      for (const SourceFrame& frame : entry.second) {
        frames.push_back(fmt::format("{} {}:{}", profile.symbols.text(frame.function),
                                     base_name(profile.symbols.text(frame.file)), frame.line));
      }
    }
    return frames;
  }

  TempDir folder;
  std::string app = folder / "app";
  Words notes;
};

TEST_F(DebugFiles, GiveNoLinesOfCodeThatTheLinkerDropped) {
  const std::uint64_t dropped_bytes = symbols_with(built("names-plain"), "never_called")[0].size;
  for (const std::string& program : {built("names-collected"), built("names-dwarf4")}) {
    ASSERT_THAT(tool({"nm", program}), Not(HasSubstr("never_called")));
    ASSERT_GT(dropped_bytes, symbols_with(program, "crunch")[0].addresses().back());
    EXPECT_EQ(frames_in(program, program), true_frames()) << program;
  }
}

TEST_F(DebugFiles, MayBeCompressed) {
  for (const std::string method : {"zlib", "zlib-gnu", "zstd"}) {
    tool({"objcopy", "--compress-debug-sections=" + method, built("names-plain"), app});
    ASSERT_LT(fs::file_size(app), fs::file_size(built("names-plain")));
    EXPECT_EQ(frames_in(app), true_frames()) << method;
    EXPECT_THAT(notes, IsEmpty());
  }
}

TEST_F(DebugFiles, ThatCannotBeUnpackedAreWarnedOf) {
  tool({"objcopy", "--compress-debug-sections=zstd", built("names-plain"), app});
  const std::string intact = read_file(app);
  std::size_t header = 0;
  ElfFile::open(app)->for_each_section(
      [&](Elf_Scn*, const GElf_Shdr& section, std::string_view name) {
        if (name == ".debug_info") header = section.sh_offset;
      });
  // The method, the top byte of the size, and the data.
  for (const std::size_t offset : {0UL, 14UL, sizeof(Elf64_Chdr)}) {
    std::string bytes = intact;
    bytes.at(header + offset) = 0x7f;
    write_file(app, bytes);
    EXPECT_THAT(frames_in(app), testing::AllOf(Not(IsEmpty()), Each("crunch :0")));
    EXPECT_THAT(notes, ElementsAre(HasSubstr("no lines for " + app + ": its section .debug_info")));
  }
}

TEST_F(DebugFiles, MayShareTheirNamesThroughDwz) {
  const std::string other = folder / "other";
  fs::copy_file(built("names-plain"), app);
  fs::copy_file(built("names-collected"), other);
  fs::create_directory(folder / "debug");
  tool({"dwz", "-m", folder / "debug/shared", "-M", "/nowhere/shared", app, other});
  ASSERT_NE(frames_in(app), true_frames());
  EXPECT_EQ(frames_in(app, app, {.debug_directories = {folder / "debug"}}), true_frames());
}

TEST_F(DebugFiles, MayBeMiniDebugInfo) {
  const std::string names = folder / "names";
  tool({"objcopy", "--only-keep-debug", built("names-plain"), names});
  tool({"strip", "--strip-debug", names});
  tool({"xz", names});
  const auto add_section = [&] {
    tool({"objcopy", "--strip-all", "--add-section", ".gnu_debugdata=" + names + ".xz",
          built("names-plain"), app});
  };
  add_section();
  EXPECT_THAT(frames_in(app), testing::AllOf(Not(IsEmpty()), Each("crunch :0")));
  EXPECT_THAT(notes, IsEmpty());

  fs::resize_file(names + ".xz", fs::file_size(names + ".xz") / 2);
  add_section();
  EXPECT_THAT(frames_in(app), Each(HasSubstr("app+0x")));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("it is stripped")));
}

}  // namespace
}  // namespace fiberscope::test
