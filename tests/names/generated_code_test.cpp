// Code that a program makes as it runs, and names in /tmp/perf-PID.map.
#include <sys/stat.h>
#include <unistd.h>

#include "naming.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kJitCode = 0x20000000;  // Where names-jit puts it.

TEST(GeneratedCode, KeepsTheNameThatEachProcessGaveIt) {
  const TempDir folder;
  const Words names = {"query<first> (x)", "second"};
  for (const std::string& name : names) {
    ASSERT_TRUE(fs::remove(record_to(folder / name, {built("names-jit"), name}).out));
  }
  const Result merged = fiberscope(
      {"export", folder / names[0], folder / names[1], "--format", "collapsed", "--readable"});
  for (const std::string& name : names) EXPECT_THAT(merged.out, HasSubstr(";" + name + " "));
  EXPECT_THAT(merged.out, Not(HasSubstr("0x20000")));
}

TEST(GeneratedCode, IsNamedAfterAProcessThatWasReadFromOutsideHasEnded) {
  Profile profile;
  std::string map;
  {
    Process jit({built("names-jit"), "query", "wait"});
    map = jit.await_output(".map");
    profile.header.pid = static_cast<std::uint32_t>(jit.pid());
  }
  profile.nodes.push_back({{}, {0, kJitCode}});
  symbolize(profile, {.root = fmt::format("/proc/{}/root", profile.header.pid)});
  EXPECT_EQ(name_in(profile, {0, kJitCode}), "query");
  fs::remove(map);
}

TEST(GeneratedCode, OfNodeIsNamed) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  if (run({"sh", "-c", "command -v node"}).status != 0) GTEST_SKIP() << "node is not installed";
  const TempDir folder;
  write_file(folder / "script.js", R"(
    function addUp(n) { let sum = 0; for (let i = 0; i < n; ++i) sum += i % 7; return sum; }
    const before = process.cpuUsage();
    while (process.cpuUsage(before).user < 200000) addUp(1000000);
    process.stdout.write(`/tmp/perf-${process.pid}.map`);)");
  // Node leaves a log in the current folder.
  const Result result = record_to(
      folder / "recording", {"env", "-C", folder.path(), "node", "--perf-basic-prof", "script.js"});
  ASSERT_TRUE(fs::remove(result.out));
  const Seen seen = Seen::in_file(folder / "recording");
  EXPECT_NE(seen.through("addUp " + folder / "script.js:2").size(), 0U) << seen.text();
}

TEST(GeneratedCode, InAContainerIsFoundByThePidThatItHasThere) {
  const Words contained = {"unshare", "--map-root-user", "--pid", "--fork", "--mount", "sh", "-c"};
  if (run(contained + Words{"mount -t tmpfs none /tmp"}).status != 0) {
    GTEST_SKIP() << "this system allows no namespaces";
  }
  // The program is opened first, since it may lie under /tmp.
  Process container(
      contained +
      Words{R"(exec 3<"$0" && mount -t tmpfs none /tmp && exec /proc/self/fd/3 inside wait)",
            built("names-jit")});
  container.await_output("/tmp/perf-1.map");
  const auto outer_pid = static_cast<std::uint32_t>(
      std::stoul(read_file(fmt::format("/proc/{0}/task/{0}/children", container.pid()))));
  const std::string root = fmt::format("/proc/{}/root", outer_pid);
  using Case = std::pair<std::uint32_t, std::string>;
  for (const auto& [pid, given_root] :
       {Case(outer_pid, root), Case(1, root), Case(outer_pid, "")}) {
    Profile profile;
    profile.header.pid = pid;
    profile.run.start_unix_ns =
        static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch() / 1ns);
    profile.nodes.push_back({{}, {0, kJitCode}});
    symbolize(profile, {.root = given_root});
    EXPECT_EQ(name_in(profile, {0, kJitCode}), "inside") << pid << " in '" << given_root << "'";
  }
}

// The map of a process that has ended, under a root of its own.
class PerfMap : public testing::Test {
 protected:
  PerfMap() { fs::create_directory(root / "tmp"); }

  // For a `record` that began `ago`.
  Words names_of(const std::vector<std::uint64_t>& addresses, std::chrono::seconds ago = 0s) {
    Profile profile;
    profile.header = {.pid = 77, .run = 1};
    profile.run.start_unix_ns = static_cast<std::uint64_t>((made - ago).time_since_epoch() / 1ns);
    for (const std::uint64_t address : addresses) profile.nodes.push_back({{}, {0, address}});
    symbolize(profile, {.root = root.path()});
    notes = profile.symbols.notes;
    Words names;
    for (const std::uint64_t address : addresses) names.push_back(name_in(profile, {0, address}));
    return names;
  }

  std::chrono::system_clock::time_point made = std::chrono::system_clock::now();
  TempDir root;
  std::string map = root / "tmp/perf-77.map";
  Words notes;
};

TEST_F(PerfMap, IsReadAsRuntimesWriteIt) {
  write_file(map,
             "1000 100 replaced\n"
             "not a line\n"
             "1010 10 JS:*run /srv/a b.js:1:2\n"
             "0x0000000000002000 0x0000000000000008 void Main.run()\r\n"
             "3000 10\n"
             "4000 8 _ZN4shop4workEi\n"
             "ffffffffffffff00 ffffffffffffffff wraps\n"
             "5000 8 " +
                 std::string(16376, 'x') +
                 "6000 8 in the same line\n"
                 "7000 8 last");
  EXPECT_THAT(names_of({0x100f, 0x1010, 0x1020, 0x1100, 0x2007, 0x3000, 0x4000, 0x6000, 0x7000}),
              ElementsAre("replaced", "JS:*run /srv/a b.js:1:2", "replaced", "", "void Main.run()",
                          "", "shop::work(int)", "", "last"));
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(PerfMap, OfAnotherProcessWithThatPidIsRefused) {
  write_file(map, "1000 10 stranger\n");
  EXPECT_THAT(names_of({0x1000}, -1h), ElementsAre(""));
  EXPECT_THAT(notes, ElementsAre(HasSubstr(map + " is older than the process")));
  if (tool({"stat", "--printf=%W", map}) == "0") return;  // The file system has no birth times.
  EXPECT_THAT(names_of({0x1000}, 1h), ElementsAre(""));
  EXPECT_THAT(notes, ElementsAre(HasSubstr(map + " was made after the recording")));
}

TEST_F(PerfMap, MustBeARegularFile) {
  ASSERT_EQ(mkfifo(map.c_str(), 0600), 0);
  EXPECT_THAT(names_of({0x1000}), ElementsAre(""));
  fs::remove(map);
  write_file(root / "elsewhere", "1000 10 linked\n");
  fs::create_symlink(root / "elsewhere", map);
  EXPECT_THAT(names_of({0x1000}), ElementsAre(""));
}

}  // namespace
}  // namespace fiberscope::test
