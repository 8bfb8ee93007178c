// `tasks --pid` on programs whose pooled stacks are full of stale frames.
#include <thread>

#include "outside.hpp"

namespace fiberscope::test {
namespace {

namespace fs = std::filesystem;

class Mechanism : public testing::TestWithParam<const char*> {};

TEST_P(Mechanism, HasItsTasksListedAndNoStaleOnes) {
  int seed = 0;
  for (const std::string ending : {"sleep", "block", "spin", "thread"}) {
    SCOPED_TRACE(ending);
    const Subject subject(churn(GetParam(), ending, ++seed));
    const Json tasks = listing({"--pid", subject.pid()});
    // While a task has the thread, the scheduler is parked too.
    const int in_task = ending == "sleep" ? 0 : 1;
    expect_churn(tasks, in_task);
    EXPECT_EQ(count_tasks(tasks, "parked", "schedule"), in_task) << tasks;
    EXPECT_EQ(count_tasks(tasks, "", "end_in_task"), in_task) << tasks;
    EXPECT_EQ(count_tasks(tasks, "parked", "end_in_task"), 0) << tasks;
  }
}

void expect_no_stack_made_up(const Json& tasks) {
  for (const Json& group : tasks["groups"]) {
    if (group["state"] != "parked" || group.contains("dropped")) continue;
    EXPECT_EQ(frames_in(group, "schedule") + frames_in(group, "wait_forever"), 1) << group;
    EXPECT_LE(frames_in(group, "switch_between"), 1) << group;
  }
}

TEST_P(Mechanism, HasNoStackPiecedTogetherFromTwoWaits) {
  for (const int seed : {5, 6}) {
    const Subject subject(churn(GetParam(), "torn", seed));
    const Json tasks = listing({"--pid", subject.pid()});
    expect_no_stack_made_up(tasks);
    EXPECT_GT(count_tasks(tasks, "parked", ""), 0) << tasks;
  }
}

TEST_P(Mechanism, HasNoTaskMadeUpWhileItSwitches) {
  const Subject subject(churn(GetParam(), "switch"));
  for (int look = 0; look < 3; ++look) {
    const Json tasks = listing({"--pid", subject.pid()});
    expect_no_stack_made_up(tasks);
    const int listed = count_tasks(tasks, "parked", "");
    EXPECT_LE(listed, 61) << tasks;
    // The task that ran when its thread was sampled may be missing, and the scheduler with it.
    EXPECT_TRUE(listed >= 59 || tasks["complete"] == false) << tasks;
  }
}

INSTANTIATE_TEST_SUITE_P(Outside, Mechanism,
                         testing::Values("pushing", "records", "handing", "inlined", "pointer",
                                         "own-jumps", "libc-jumps", "signal-jumps", "ucontext",
                                         "returning"),
                         [](auto& mechanism) {
                           std::string name = mechanism.param;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST(Outside, ListsTasksThatNothingPointsAtAsInDoubt) {
  const Subject subject(churn("hiding", "sleep"));
  const Json tasks = listing({"--pid", subject.pid()});
  EXPECT_EQ(count_tasks(tasks, "parked", ""), 0) << tasks;
  EXPECT_GE(tasks["in_doubt"], 60) << tasks;
  EXPECT_EQ(tasks["complete"], false);
  EXPECT_THAT(fiberscope({"tasks", "--pid", subject.pid()}).out, HasSubstr("\nIn doubt: "));
}

TEST(Outside, LeavesOutStacksThatHaveBeenFreed) {
  const Subject subject({built("outside-host"), "freed"});
  const Json tasks = listing({"--pid", subject.pid()});
  EXPECT_EQ(count_tasks(tasks, "parked", "stay_parked"), 10) << tasks;
  EXPECT_EQ(tasks["in_doubt"], 0) << tasks;
}

TEST(Outside, ListsStrippedAndStaticPrograms) {
  for (const char* mechanism : {"pushing", "records", "libc-jumps", "ucontext"}) {
    SCOPED_TRACE(mechanism);
    const Subject whole(churn(mechanism, "block", 1, built("outside-churn-static")));
    expect_churn(listing({"--pid", whole.pid()}), 1);
    for (const char* program : {"outside-churn-stripped", "outside-churn-bare"}) {
      const Subject subject(churn(mechanism, "block", 1, built(program)));
      const Json tasks = listing({"--pid", subject.pid()});
      std::vector<int> counts;
      for (const Json& group : tasks["groups"]) counts.push_back(group["count"]);
      EXPECT_EQ(counts, (std::vector{1, 1, 12, 12, 12, 12, 12})) << program << tasks;
      EXPECT_EQ(tasks["in_doubt"], 0) << program << tasks;
    }
  }
}

TEST(Outside, ShowsARunningThreadWithOrWithoutPerfEvents) {
  const Subject subject(churn("pushing", "spin"));
  for (const Words& forbidden : {Words{}, {"perf_event_open"}}) {
    const Json tasks = listing({"--pid", subject.pid()}, fiberscope_without(forbidden));
    EXPECT_EQ(count_tasks(tasks, "running", "end_in_task"), 1) << tasks;
    expect_churn(tasks, 1);
  }
}

TEST(Outside, ListsOnAKernelThatCannotScanForResidentPages) {
  const Subject subject(churn("records", "block"));
  expect_churn(listing({"--pid", subject.pid()}, fiberscope_without({"ioctl"})), 1);
}

TEST(Outside, ReadsAStoppedProcessAndLeavesItStopped) {
  const Subject subject(churn("pushing", "spin"));
  subject.signal(SIGSTOP);
  const auto is_stopped = [&] {
    return read_file("/proc/" + subject.pid() + "/status").find("State:\tT") != std::string::npos;
  };
  while (!is_stopped()) std::this_thread::yield();
  const Json tasks = listing({"--pid", subject.pid()});
  expect_churn(tasks, 1);
  EXPECT_EQ(count_tasks(tasks, "", "end_in_task"), 1) << tasks;
  EXPECT_TRUE(is_stopped());
}

TEST(Outside, SavesAMomentThatReadsTheSameWithoutTheProgram) {
  const TempDir folder;
  fs::copy(built("outside-churn"), folder / "program");
  const Subject subject(churn("pushing", "block", 1, folder / "program"));
  const Json live = listing({"--pid", subject.pid(), "-o", folder / "moment"});
  subject.signal(SIGKILL);
  fs::remove(folder / "program");
  EXPECT_EQ(listing({folder / "moment"}), live);
  for (const Words& command : {Words{"report"},
                               {"view", "-o", folder / "page.html"},
                               {"export", "--format", "collapsed"},
                               {"diff", "--states", "parked", folder / "moment"}}) {
    const Result result = fiberscope(command + Words{folder / "moment"});
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(command[0] == "view" ? read_file(command[2]) : result.out,
                HasSubstr(command[0] == "view" ? "<html" : "descend"));
  }
}

TEST(Outside, NamesAProgramThatWasReplacedOnDisk) {
  const TempDir folder;
  fs::copy(built("outside-churn"), folder / "program");
  const Subject subject(churn("pushing", "block", 1, folder / "program"));
  fs::remove(folder / "program");
  fs::copy(built("outside-host"), folder / "program");
  expect_churn(listing({"--pid", subject.pid()}), 1);
}

// The program and its C library lie where the host has nothing.
TEST(Outside, ReadsAProcessInAContainer) {
  const Words unshare = {"env", "unshare", "--mount", "--pid", "--net", "--fork", "--kill-child"};
  if (run(unshare + Words{"true"}).status != 0) GTEST_SKIP() << "namespaces are not allowed here";
  const TempDir inside;
  const std::string script = R"(mount -t tmpfs none "$0" && cp "$1" "$0/server" &&
      cp $(ldd "$1" | grep -o '/[^ ]*/libc.so[^ ]*') "$0" &&
      LD_LIBRARY_PATH="$0" exec "$0/server" ucontext 1 spin)";
  const Subject outer(unshare + Words{"sh", "-c", script, inside.path(), built("outside-churn")});
  const std::string pid = std::to_string(
      std::stoi(read_file("/proc/" + outer.pid() + "/task/" + outer.pid() + "/children")));
  ASSERT_THAT(read_file("/proc/" + pid + "/maps"), HasSubstr(inside / "libc.so"));
  ASSERT_TRUE(fs::is_empty(inside.path()));
  const Json tasks = listing({"--pid", pid});
  expect_churn(tasks, 1);
  EXPECT_EQ(count_tasks(tasks, "running", "end_in_task"), 1) << tasks;

  const TempDir folder;
  const Result result = fiberscope({"record", "--pid", pid, "--duration=0.3", "-o", folder / "a"});
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_GT(Seen::in_file(folder / "a").through("end_in_task").size(), 5U);
}

}  // namespace
}  // namespace fiberscope::test
