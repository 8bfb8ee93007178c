// What cannot be read from outside gets one line with the remedy.
#include <unistd.h>

#include <thread>

#include "outside.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

TEST(OutsideRefusal, NamesTheCapabilityThatIsMissing) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const Subject subject({built("outside-host"), "sparse"});
  // Root without its capabilities may not read a process that has them.
  const Words powerless = {"env", "setpriv", "--bounding-set=-all", built("fiberscope")};
  expect_refusal(run(powerless + Words{"tasks", "--pid", subject.pid()}),
                 {"no permission", "CAP_SYS_PTRACE"});
  expect_refusal(
      run(powerless + Words{"record", "--pid", subject.pid(), "-o", subject.folder / "out"}),
      {"no permission", "CAP_SYS_PTRACE"});
  EXPECT_FALSE(std::filesystem::exists(subject.folder / "out"));
}

TEST(OutsideRefusal, NamesTheTracerOfAProcessThatHasOne) {
  const Subject subject({built("outside-host"), "traced"});
  const Words command = fiberscope_without({"perf_event_open"});
  const Result result = run(command + Words{"record", "--pid", subject.pid(), "--duration=1", "-o",
                                            subject.folder / "a"});
  expect_refusal(result, {"already traced", "Detach"});
  EXPECT_THAT(listing({"--pid", subject.pid()}, command)["warnings"].dump(),
              HasSubstr("already traced"));
}

TEST(OutsideRefusal, StillListsParkedTasksWhereNoThreadCanBeSampled) {
  if (sanitized()) GTEST_SKIP() << "LeakSanitizer needs ptrace";
  const Subject subject({built("outside-host"), "shares"});
  const Json tasks =
      listing({"--pid", subject.pid()}, fiberscope_without({"perf_event_open", "ptrace"}));
  EXPECT_EQ(count_tasks(tasks, "parked", "stay_parked"), 10) << tasks;
  EXPECT_THAT(tasks["warnings"].dump(), HasSubstr("CAP_SYS_PTRACE"));
}

TEST(OutsideRefusal, SaysThatTheProcessExitedMidway) {
  const Subject subject({built("outside-host"), "large"});
  Process reader({built("fiberscope"), "tasks", "--pid", subject.pid()});
  // Each pass over the target's memory reads 512 MiB.
  const std::string counts = "/proc/" + std::to_string(reader.pid()) + "/io";
  while (std::stoull(read_file(counts).substr(std::size("rchar:"))) < 64 << 20) {
    std::this_thread::yield();
  }
  kill(reader.pid(), SIGSTOP);
  const std::string status = "/proc/" + subject.pid() + "/status";
  subject.signal(SIGKILL);
  while (read_file(status).find("State:\tZ") == std::string::npos) std::this_thread::yield();
  kill(reader.pid(), SIGCONT);
  expect_refusal(reader.wait(), {"exited", "fiberscope tasks CORE"});
  expect_refusal(fiberscope({"tasks", "--pid", subject.pid()}), {"has ended"});
}

TEST(OutsideRefusal, SaysWhatNeedsFiberscopeInTheProcess) {
  const Subject subject({built("outside-host"), "sparse"});
  for (const Words& command : {Words{"record", "--trace", "-o", subject.folder / "a"},
                               {"snapshot", "-o", subject.folder / "a"},
                               {"pause"}}) {
    const Result result = fiberscope(command + Words{"--pid", subject.pid()});
    EXPECT_NE(result.status, 0);
    EXPECT_THAT(result.err, HasSubstr("fiberscope run -- PROGRAM"));
  }
}

}  // namespace
}  // namespace fiberscope::test
