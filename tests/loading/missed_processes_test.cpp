// What `record` says of the programs that its library did not get into.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <filesystem>

#include "support/process.hpp"

namespace fiberscope::test {
namespace {

using testing::HasSubstr;

Result record_script(const std::string& script) {
  const TempDir folder;
  return fiberscope({"record", "-o", folder / "p.fscope", "--", "sh", "-c", script});
}

// The program prints its own id. It is tried as a child of the script, and in the script's place.
void expect_named(const std::string& setting, const std::string& program,
                  const std::string& cause) {
  const std::string command = setting + " " + program + " 900";
  for (const std::string& script : {command + "; true", "exec " + command}) {
    const Result result = record_script(script);
    EXPECT_THAT(result.err, HasSubstr("process " + result.out + ", ")) << script;
    EXPECT_THAT(result.err, HasSubstr("was not profiled: " + cause)) << script;
  }
}

TEST(MissedProcesses, PreloadReplaced) {
  expect_named("env LD_PRELOAD=libm.so.6", built("lingers"),
               "LD_PRELOAD was replaced with libm.so.6");
}

TEST(MissedProcesses, TheNextStepIsGivenAndNothingElseIsBlamed) {
  const Result result = record_script("LD_PRELOAD= " + built("lingers") + " 900; exit 7");
  EXPECT_EQ(result.status, 7);
  EXPECT_THAT(result.err, HasSubstr("Pass on LD_PRELOAD and FIBERSCOPE_*"));
  EXPECT_THAT(result.err, testing::Not(HasSubstr("no fiber was seen")));
}

TEST(MissedProcesses, EnvironmentCleared) {
  expect_named("env -i", built("lingers"), "its environment was cleared");
}

TEST(MissedProcesses, OneVariableRemoved) {
  expect_named("env -u LD_PRELOAD", built("lingers"), "LD_PRELOAD was taken out");
  expect_named("env -u FIBERSCOPE_RECORD", built("lingers"), "FIBERSCOPE_RECORD was taken out");
}

TEST(MissedProcesses, LibraryOutOfReach) {
  expect_named("env LD_PRELOAD=/nowhere/libfiberscope-preload.so", built("lingers"),
               "its loader did not load");
}

TEST(MissedProcesses, StaticProgram) {
  expect_named("", built("lingers-static"), "it is linked statically");
}

TEST(MissedProcesses, SetgidProgram) {
  const TempDir folder;
  const std::string copy = folder / "lingers";
  std::filesystem::copy_file(built("lingers"), copy);
  constexpr gid_t kNoGroup = 65534;
  struct statvfs mount {};
  if (chown(copy.c_str(), getuid(), kNoGroup) != 0 || chmod(copy.c_str(), 02750) != 0 ||
      statvfs(copy.c_str(), &mount) != 0 || (mount.f_flag & ST_NOSUID) != 0 ||
      read_file("/proc/self/status").find("NoNewPrivs:\t1") != std::string::npos) {
    GTEST_SKIP() << "a setgid program cannot be made here";
  }
  expect_named("", copy, "it is setuid or setgid");
}

TEST(MissedProcesses, AProfiledChildIsNotMentioned) {
  const Result result = record_script(built("lingers") + " 500; true");
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, testing::Not(HasSubstr("not profiled")));
}

TEST(MissedProcesses, TheCommandItselfIsNotMentioned) {
  const TempDir folder;
  const Result result = record_script("env -i " + built("fiberscope") + " record -o " +
                                      folder / "inner" + " -- " + built("lingers") + " 900; exit");
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.err, testing::Not(HasSubstr("not profiled")));
}

TEST(MissedProcesses, AnOrphanIsFoundToo) {
  // The pipe keeps the script alive for as long as the orphan.
  const Result result = record_script("(env -i " + built("lingers") + " 900 &) | cat");
  EXPECT_THAT(result.err, HasSubstr("process " + result.out + ", "));
}

TEST(MissedProcesses, ManyWithOneCauseAreSummedUp) {
  const Result result =
      record_script("for i in 1 2 3 4 5; do env -i " + built("lingers") + " 1200 & done; wait");
  EXPECT_THAT(result.err, HasSubstr("The same kept out 2 more."));
}

TEST(MissedProcesses, ABriefHelperIsNotMentioned) {
  // On a loaded machine it may not be brief, so the script times it.
  const Result result = record_script("start=$(date +%s%N); env -i " + built("lingers") +
                                      " 70; echo \" $(($(date +%s%N) - start))\"");
  if (std::stol(result.out.substr(result.out.find(' '))) >= 100'000'000) GTEST_SKIP() << "too slow";
  EXPECT_THAT(result.err, testing::Not(HasSubstr("not profiled")));
}

}  // namespace
}  // namespace fiberscope::test
