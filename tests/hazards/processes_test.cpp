// Hazards from the lives of threads, sessions and processes.
#include <csignal>
#include <filesystem>

#include "hazards.hpp"

namespace fiberscope::test {
namespace {

using testing::HasSubstr;

constexpr const char* kForkIsUnsafe =
    "a sanitized listener may hold the allocator's lock at a fork";

class Processes : public BothModes {
 protected:
  [[nodiscard]] Words command(const Words& program) const {
    return Words{built("fiberscope"), "record", "-o", file_} + mode() + Words{"--"} + program;
  }

  // The file holds the fiber that the scenarios run under in_alpha.
  Seen expect_the_fiber() {
    Seen seen = Seen::in_file(file_);
    EXPECT_GT(seen.through("in_alpha").through("burn_cpu").sightings(), 20U) << seen.text();
    return seen;
  }

  const TempDir folder_;
  const std::string file_ = folder_ / "out";
};

TEST_P(Processes, ForkedChildrenAreHealthyAndWriteTheirOwnFiles) {
  if (sanitized()) GTEST_SKIP() << kForkIsUnsafe;
  const Result result = run(command(host("forks")));
  ASSERT_EQ(result.status, 0) << result;
  const Seen parent = expect_the_fiber();
  EXPECT_EQ(parent.profile().unreadable_bytes, 0U);
  EXPECT_EQ(parent.through("in_beta").size(), 0U);

  const std::string child_file = file_ + "." + std::to_string(std::stoi(result.out));
  EXPECT_THAT(result.err, HasSubstr("wrote " + child_file));
  const Seen child = Seen::in_file(child_file);
  EXPECT_GT(child.through("in_beta").sightings(), 20U) << child.text();
  EXPECT_EQ(child.profile().workers.size(), 1U);
}

TEST_P(Processes, ExecWhileSamplingKillsNothing) {
  EXPECT_GT(record_well(kFast, host("execs", "40")).seen.through("in_alpha").sightings(), 20U);
}

TEST_P(Processes, ShortThreadsLeaveNothingBehind) {
  record_well(kFast, host("short_threads", sanitized() ? "2000" : "50000"));
}

TEST_P(Processes, ThreadsThatVanishLeaveNothingBehind) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer loses track of them";
  record_well(kFast, host("vanishing_threads"));
}

TEST_P(Processes, EveryWayToEndKeepsTheStatusAndTheSamples) {
  const std::map<std::string, int> statuses = {{"exit", 5},
                                               {"_exit", 5},
                                               {"pthread_exit", 0},
                                               {"kill", 128 + SIGKILL},
                                               {"crash", 128 + SIGSEGV}};
  for (const auto& [how, status] : statuses) {
    SCOPED_TRACE(how);
    const Result result = run(command(host("ends_by", how)));
    EXPECT_EQ(result.status, status) << result;
    EXPECT_TRUE(expect_the_fiber().profile().finished());
  }
}

TEST_P(Processes, AFullDiskIsCountedAndSaid) {
  const Result result = run(command(host("ends_by", "full_disk")));
  EXPECT_EQ(result.status, 5) << result;
  EXPECT_THAT(result.err, HasSubstr("File too large"));
  const Profile profile = read_profile_file(file_);
  EXPECT_GT(profile.counts[DropReason::kBufferFull].count, 0U);
  EXPECT_EQ(profile.unreadable_bytes, 0U);
}

TEST_P(Processes, AProgramThatClosesEveryDescriptorKeepsItsDataAndItsProfile) {
  const Seen seen = record_well({}, host("closes_descriptors", folder_ / "data")).seen;
  EXPECT_EQ(read_file(folder_ / "data"), std::string(29, 'x'));
  EXPECT_GT(seen.through("in_beta").sightings(), 30U);
  EXPECT_TRUE(seen.profile().finished());
}

TEST_P(Processes, AProgramCanStillEnterAUserNamespace) {
  const Result plain = run(host("enters_a_user_namespace"));
  const auto [result, seen] = record_well({}, host("enters_a_user_namespace"));
  EXPECT_EQ(result.out, plain.out);
  EXPECT_GT(seen.through("in_beta").sightings(), 10U) << result;
}

TEST_P(Processes, AWrapperScriptAndADaemonGiveTheRealProgram) {
  for (const Words& program :
       {Words{"sh", "-c", "ls >/dev/null; \"$@\"; true", "sh"} + host("execs", "0"),
        Words{"env", "A=B"} + host("execs", "0"), host("daemonises")}) {
    const Result result = run(command(program));
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, HasSubstr(file_));
    // `record` does not wait for a daemon.
    run({"flock", file_, "true"});
    expect_the_fiber();
  }
}

TEST_P(Processes, SignalsToRecordReachTheProgramAndLeaveAFinishedRecording) {
  for (const auto& [signal, status] : {std::pair(SIGINT, 42), std::pair(SIGTERM, 128 + SIGTERM)}) {
    // A terminal sends Ctrl-C to the whole group.
    for (const int target : {1, -1}) {
      Process process(command(host("works_until_told")));
      process.await_output("ready");
      kill(target * process.pid(), signal);
      EXPECT_EQ(process.wait().status, status);
      const Seen seen = expect_the_fiber();
      EXPECT_TRUE(seen.profile().finished());
      EXPECT_FALSE(read_profile_file(file_).symbols.frames.empty());
    }
  }
}

TEST_P(Processes, UnusualProgramsRunAsTheyWouldAlone) {
  for (const char* scenario :
       {"overstates_a_stack", "drops_privileges", "unblocks_only_to_wait", "writes_from_a_handler",
        "waits_for_its_own_sigurg", "exits_with_a_cancellation_pending", "c11_thread"}) {
    SCOPED_TRACE(scenario);
    record_well(kFast, host(scenario));
  }
  record_well(kFast + Words{"--capture", "inline"}, host("changes_user_often"));
  // A parked one may be walked while it is half copied over, as docs/safety.md says.
  const Seen sharing = record_well(kFast, host("shares_a_stack")).seen;
  expect_tasks_keep_their_stacks(sharing.in(SampleState::kRunning));
}

FIBERSCOPE_IN_BOTH_MODES(Processes);

TEST(Oddities, ThatASanitizerCannotBearRunAsTheyWouldAlone) {
  if (sanitized()) GTEST_SKIP() << "the sanitizer has its own swapcontext, malloc and threads";
  for (const Words& program : {host("resumes_a_context_twice"), host("last_thread_vanishes"),
                               Words{built("locked-allocator")}}) {
    const auto [result, seen] = record({}, program);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_TRUE(seen.profile().finished());
  }
  const auto [result, seen] =
      record({}, Words{"sh", "-c", "ulimit -s $(ulimit -H -s); exec \"$@\"", "sh"} +
                     host("secret_stack_on_the_heap"));
  EXPECT_EQ(result.status, 0) << result;
  expect_kept_as_unfollowed(seen, "in_beta", 10);
}

TEST(Forks, LeaveNothingForTheProgramsLeakCheckerToFind) {
  if (sanitized()) GTEST_SKIP() << kForkIsUnsafe;
  for (const char* scenario : {"forks_alone", "replaced_library"}) {
    const Result result = record({"--all-tasks"}, {built("leak-checked-host"), scenario}).result;
    EXPECT_EQ(result.status, 0) << result;
  }
}

TEST(Forks, BesideTheLoaderGetTheirListenerOnlyWithTheirFirstThread) {
  if (sanitized()) GTEST_SKIP() << kForkIsUnsafe;
  EXPECT_EQ(record({}, host("forks_beside_a_plugin")).result.out, "1 3\n");
}

TEST(Sessions, SurviveForks) {
  if (sanitized()) GTEST_SKIP() << kForkIsUnsafe;
  const Result result = run(host("forks_in_a_session"));
  EXPECT_EQ(result.status, 0) << result;
}

TEST(Sessions, StartAndStopTenThousandTimesWithoutALeak) {
  const Result result = run(host("starts_and_stops", sanitized() ? "500" : "10000"));
  EXPECT_EQ(result.status, 0) << result;
}

}  // namespace
}  // namespace fiberscope::test
