// What `fiberscope record` does with bad input, with the program's streams, and once installed.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "support/seen.hpp"

namespace fiberscope::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class Command : public testing::Test {
 protected:
  Result record_to_file(const Words& arguments) {
    return fiberscope(Words{"record", "-o", file_} + arguments);
  }

  void expect_refusal(const Words& arguments, int status, const std::string& message) {
    write_file(file_, "an earlier recording");
    const Result result = record_to_file(arguments);
    EXPECT_EQ(result.status, status) << result;
    EXPECT_THAT(result.err, HasSubstr(message));
    EXPECT_EQ(result.out, "");
    EXPECT_EQ(read_file(file_), "an earlier recording");
  }

  const TempDir folder_;
  const std::string file_ = folder_ / "out.fscope";
};

TEST_F(Command, RefusesBadValuesBeforeItRunsAnything) {
  const std::vector<Words> cases = {
      {"--threads", "3-1", "3-1"},      {"--threads", "1,,2", "empty"},
      {"--threads", "0x", "0x"},        {"--threads", "", "--threads"},
      {"--rate", "0", "rate"},          {"--rate", "fast", "fast"},
      {"--rate", "1e9", "rate"},        {"--rate", "nan", "nan"},
      {"--depth", "0", "depth"},        {"--max-size", "1", "size"},
      {"--signal", "PROF", "signal"},   {"--capture", "x", "inline"},
      {"--task-budget", "0", "budget"}, {"--bogus", "1", "--bogus"},
      {"--keep", "3", "--roll"},        {"--snapshot-gap", "1", "stall"},
      {"--ring", "1k", "64 KiB"}};
  for (const Words& bad : cases) expect_refusal({bad[0], bad[1], "--", "echo", "ran"}, 2, bad[2]);
  expect_refusal({}, 2, "no program");
}

TEST_F(Command, ListsTheCommandsForAMisspeltOneAndTakesHelpAsAWord) {
  const Result misspelt = fiberscope({"reprot", file_});
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, testing::ContainsRegex("no command 'reprot'.* report,"));
  EXPECT_THAT(fiberscope({"help", "record"}).out, HasSubstr("--all-tasks"));
}

TEST_F(Command, RefusesAProgramThatCannotRun) {
  expect_refusal({"--", "no-such-program"}, 127, "not found");
  write_file(folder_ / "plain", "");
  expect_refusal({"--", folder_ / "plain"}, 126, "Permission denied");
  write_file(folder_ / "script", "#!/no/such/shell\n");
  chmod((folder_ / "script").c_str(), 0700);
  expect_refusal({"--", folder_ / "script"}, 127, "interpreter");
}

TEST_F(Command, RefusesAStaticProgram) {
  expect_refusal({"--", built("fully-static")}, 1, "linked statically");
}

TEST_F(Command, RefusesASetuidProgram) {
  const std::string program = folder_ / "setuid";
  fs::copy_file("/bin/true", program);
  if (chown(program.c_str(), getuid() + 1, getgid()) != 0) GTEST_SKIP() << "needs root";
  chmod(program.c_str(), 04700);
  expect_refusal({"--", program}, 1, "is setuid");
}

TEST_F(Command, RefusesAnUnwritableOutput) {
  for (const std::string& path : {folder_ / "none/out", folder_.path(), std::string("/dev/null")}) {
    const Result result = fiberscope({"record", "-o", path, "--", "echo", "ran"});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("cannot write " + path));
    EXPECT_EQ(result.out, "");
  }
}

TEST_F(Command, RefusesASecondSession) {
  Process first({built("fiberscope"), "record", "-o", file_, "--", built("example-server"),
                 "--seconds", "60", "--clients", "0"});
  first.await_output("listening");
  EXPECT_THAT(record_to_file({"--", "true"}).err, HasSubstr("another session"));

  for (const Words& inner : {Words{built("fiberscope"), "record", "-o", folder_ / "b", "true"},
                             Words{built("ucontext-session"), folder_ / "b"}}) {
    const Result nested = fiberscope(Words{"record", "-o", folder_ / "a", "--"} + inner);
    EXPECT_EQ(nested.status, 1);
    EXPECT_THAT(nested.err, HasSubstr("one session runs at a time"));
  }
}

TEST_F(Command, RefusesToReadWhatIsNoRecording) {
  write_file(file_, std::string(1000, 'x'));
  for (const char* command : {"info", "report", "timeline", "tasks"}) {
    for (const std::string& path : {file_, std::string("/dev/zero")}) {
      const Result result = fiberscope({command, path});
      EXPECT_EQ(result.status, 1);
      EXPECT_THAT(result.err, HasSubstr(path + ": not a fiberscope recording"));
    }
  }
}

TEST_F(Command, LeavesTheStreamsAndStatusAloneAndKeepsTheEarlierRecording) {
  write_file(file_, "earlier");
  const Result result = record_to_file({"--", "sh", "-c", "echo \"$1\"; exit 7", "sh", "[a,b] -o"});
  EXPECT_EQ(result.status, 7);
  EXPECT_EQ(result.out, "[a,b] -o\n");
  EXPECT_TRUE(read_profile_file(file_).finished());
  EXPECT_EQ(read_file(file_ + ".old"), "earlier");
}

TEST_F(Command, SaysWhatToDoWhenNoFiberWasSeen) {
  const Result result = record_to_file({"--threads", "9", "--", "sleep", "0.1"});
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("no fiber was seen"));
  EXPECT_THAT(result.err, HasSubstr("--switch FUNCTION"));
  EXPECT_THAT(result.err, HasSubstr("--threads 9 matched no worker"));
}

TEST_F(Command, WorksOnceInstalledAndMoved) {
  ASSERT_EQ(run({CMAKE_COMMAND, "--install", BUILD_DIR, "--prefix", folder_ / "first"}).status, 0);
  const std::string prefix = folder_ / "with space";
  fs::rename(folder_ / "first", prefix);
  const Result result =
      run({prefix + "/bin/fiberscope", "record", "-o", file_, "--", built("boost-fiber")});
  ASSERT_EQ(result.status, 0) << result;
  const Seen seen = Seen::in_file(file_);
  EXPECT_EQ(seen.through("in_alpha").task_count(), 1U);
  EXPECT_TRUE(std::ranges::any_of(seen.profile().modules, [&](const auto& module) {
    return module.second.path.starts_with(prefix);
  }));
}

}  // namespace
}  // namespace fiberscope::test
