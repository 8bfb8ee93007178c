// The host behaves as it does alone, whatever it calls and however it confines itself.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "figures.hpp"
#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

using testing::HasSubstr;

class AnyCapture : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Busy, AnyCapture, testing::Values("suspend", "inline", "timer"),
                         [](auto& capture) { return capture.param; });

TEST_P(AnyCapture, CutsNoCallShort) {
  const auto [result, seen] =
      record({"--rate", "5000", "--capture", GetParam()}, {built("busy-calls"), "2000"});
  ASSERT_EQ(result.status, 0) << result;
  const auto cut = figures_in(result.out);
  EXPECT_GE(cut.size(), 21U);
  EXPECT_EQ(cut.at("all"), 0) << result.out;
  EXPECT_GT(seen.in(SampleState::kRunning).sightings(), 50U) << seen.text();
}

TEST_P(AnyCapture, LetsALongReadFinishAndSamplesIt) {
  const TempDir folder;
  const auto [result, seen] =
      record({"--capture", GetParam()},
             {"dd", "if=/dev/urandom", "of=" + folder / "x", "bs=32M", "count=2"});
  EXPECT_EQ(std::filesystem::file_size(folder / "x"), 64U << 20) << result;
  EXPECT_GT(seen.through("read").in(SampleState::kRunning).ticks(), 20) << seen.text();
}

TEST(IoUring, NoWaitIsCutShortOnceTheThreadHasBeenSeenInOne) {
  const auto [result, seen] = record({}, {built("busy-confined"), "waits_in_io_uring", "100000"});
  if (result.out.empty() || seen.profile().status.timer_only) {
    GTEST_SKIP() << "io_uring or perf events are forbidden";
  }
  EXPECT_EQ(result.out, "cut 0\n");
  EXPECT_GT(seen.in(SampleState::kRunning).ticks(), 200) << seen.text();
}

// A sanitizer of the profiler's own needs its calls, its memory and its stack.
class Unsanitized : public testing::Test {
  void SetUp() override {
    if (sanitized()) GTEST_SKIP() << "the profiler is built with a sanitizer";
  }
};

TEST_F(Unsanitized, TheListenerCallsNoReplacementOfTheCLibrary) {
  const auto [result, seen] = record({"--all-tasks"}, {built("busy-own-libc")});
  EXPECT_EQ(result.out, "foreign_calls 0\n") << result;
  EXPECT_GT(seen.through("main").ticks(), 20) << seen.text();
}

// Whatever a host could replace, not only the functions that the program above does.
TEST_F(Unsanitized, TheLibrariesImportNoSystemCall) {
  const std::string calls =
      run({"cc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null"}).out;
  for (const char* library : {"libfiberscope.so", "libfiberscope-preload.so"}) {
    std::istringstream imports(run({"nm", "-Duj", built_library(library)}).out);
    std::size_t count = 0;
    for (std::string symbol; imports >> symbol; ++count) {
      const std::string name = symbol.substr(0, symbol.find('@'));
      // A session calls it on the program's own thread.
      if (name == "getcwd") continue;
      EXPECT_EQ(calls.find("#define SYS_" + name + " "), std::string::npos)
          << library << ": " << name;
    }
    EXPECT_GT(count, 20U);
  }
}

TEST_F(Unsanitized, AProgramWithThreadSanitizerIsSampledAndReportsNoRace) {
  const Words program = {"setarch", "-R", built("busy-thread-sanitized"), "work_as_a_server", "2"};
  if (run(program).status != 0) GTEST_SKIP() << "ThreadSanitizer does not run on this kernel";
  const auto [result, seen] = record({"--all-tasks"}, program);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_GT(seen.through("serve").ticks(), 150) << seen.text();
}

TEST_F(Unsanitized, AThreadCostsLittleAddressSpace) {
  const Words program = {built("busy-confined"), "starts_threads", "16"};
  const double alone = figures_in(run(program).out).at("kib_each");
  EXPECT_LT(figures_in(record({}, program).result.out).at("kib_each") - alone, 2048);
}

TEST_F(Unsanitized, TheAdaptersTakeLittleOfASmallStack) {
  const Words program = {built("busy-confined"), "has_small_stacks"};
  const auto alone = figures_in(run(program).out);
  const auto [result, seen] = record({}, program);
  EXPECT_EQ(seen.profile().status.fibers, 3U);
  for (const char* kind : {"ucontext", "own_routine"}) {
    EXPECT_LT(figures_in(result.out).at(kind) - alone.at(kind), 512) << kind;
  }
}

TEST_F(Unsanitized, ARecordingOutlastsAShortLackOfMemory) {
  const auto [result, seen] = record({}, {built("busy-confined"), "runs_out_of_memory", "200"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_GT(seen.through("serve").ticks(), 150) << result;
}

TEST_F(Unsanitized, ARecordingThatRunsOutOfMemorySaysSo) {
  const auto [result, seen] =
      record({"--rate", "5000"}, {built("busy-confined"), "runs_out_of_memory", "2500"});
  EXPECT_EQ(result.status, 0) << result;
  if (seen.through("serve").size() == 0) {
    EXPECT_THAT(result.err, HasSubstr("no memory left"));
  }
}

// The names in the first block of text after that heading of docs/safety.md.
Words calls_in_manual() {
  const std::string page = read_file(SAFETY_PAGE);
  const std::size_t start = page.find("```text\n", page.find("## Seccomp")) + 8;
  std::istringstream block(page.substr(start, page.find("```", start) - start));
  return {std::istream_iterator<std::string>(block), {}};
}

Words numbers_of(const Words& calls) {
  const std::string macros =
      run({"cc", "-E", "-dM", "-include", "sys/syscall.h", "-xc", "/dev/null"}).out;
  Words numbers;
  for (const std::string& call : calls) {
    const std::string macro = "#define __NR_" + call + " ";
    const std::size_t at = macros.find(macro);
    // Not every processor has every call.
    if (at != std::string::npos)
      numbers.push_back(std::to_string(std::stoi(macros.substr(at + macro.size()))));
  }
  return numbers;
}

void expect_a_served_profile(const Recorded& recorded) {
  const auto& [result, seen] = recorded;
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "cut 0\n");
  EXPECT_GT(seen.through("serve").in(SampleState::kRunning).ticks(), 150) << seen.text();
  EXPECT_GT(seen.through("rest").in(SampleState::kSleeping).ticks(), 150) << seen.text();
}

TEST_F(Unsanitized, ASeccompPolicyNeedsOnlyTheCallsInTheManual) {
  const Words own = {"execve",    "brk",    "arch_prctl", "set_tid_address",
                     "getrandom", "access", "exit_group", "write"};
  const Words confined =
      Words{built("busy-confined"), "allowing"} + numbers_of(calls_in_manual() + own) + Words{"--"};
  expect_a_served_profile(record({"--all-tasks", "--trace"}, confined));
  expect_a_served_profile(
      record({"--all-tasks", "--ring", "1M"},
             confined + Words{built("busy-confined"), "work_as_a_server", "2"}));
}

TEST_F(Unsanitized, AUsualSystemdUnitIsSafe) {
  // Those of @resources, @privileged and @debug that a profiler might be tempted by.
  const Words forbidden = {"sched_setattr",
                           "sched_setscheduler",
                           "sched_setaffinity",
                           "setpriority",
                           "setrlimit",
                           "perf_event_open",
                           "ptrace",
                           "capset",
                           "bpf"};
  const TempDir folder;
  const Result result =
      run(Words{built("busy-confined"), "killing"} + numbers_of(forbidden) +
          Words{"--", built("fiberscope"), "record", "--all-tasks", "-o", folder / "run", "--",
                built("busy-confined"), "keeps_its_user", "2"});
  const Seen seen = Seen::in_file(folder / "run");
  expect_a_served_profile({result, seen});
  EXPECT_TRUE(seen.profile().status.timer_only);
}

TEST_F(Unsanitized, AKernelThatGivesTheListenerNoDescriptorTableIsEnough) {
  expect_a_served_profile(record(
      {"--all-tasks"}, Words{built("busy-confined"), "lacking"} + numbers_of({"close_range"}) +
                           Words{"--", built("busy-confined"), "work_as_a_server", "2"}));
}

TEST_F(Unsanitized, ALowLimitOnFilesLosesNoSleeper) {
  const Recorded recorded = record({}, {built("busy-confined"), "lowers_limits", "100"});
  expect_a_served_profile(recorded);
  EXPECT_EQ(recorded.seen.through("wait_unwrapped").in(SampleState::kSleeping).task_count(), 100U);
}

TEST_F(Unsanitized, WithNoFilesAndNoSignalsTheLossIsSaid) {
  const Result result =
      record({}, {built("busy-confined"), "forbids_signals_and_files", "2"}).result;
  EXPECT_EQ(result.out, "cut 0\n");
  EXPECT_THAT(result.err, HasSubstr("ran out of descriptors"));
}

TEST_F(Unsanitized, AChangeOfUserOrRootLosesOnlyWhatIsSaid) {
  if (geteuid() != 0) GTEST_SKIP() << "it takes root";
  for (const auto& [scenario, loss] : {std::pair("changes_user", "has changed its user"),
                                       std::pair("changes_root", "lost sight of /proc")}) {
    const Recorded recorded = record({}, {built("busy-confined"), scenario, "2"});
    expect_a_served_profile(recorded);
    EXPECT_GT(recorded.seen.on(1).in(SampleState::kSleeping).ticks(), 200) << recorded.seen.text();
    EXPECT_THAT(recorded.result.err, HasSubstr(loss));
  }
}

TEST(OneFile, IsRefusedToASecondCommandBeforeTheFirstHasWrittenIt) {
  const TempDir folder;
  // The program removes its recording, so that only the command's claim is left.
  Process first({built("fiberscope"), "record", "-o", folder / "run", "--", "sh", "-c",
                 "rm -f " + folder / "run" + "; echo started; sleep 60"});
  first.await_output("started");
  const Result second = fiberscope({"record", "-o", folder / "run", "--", "true"});
  EXPECT_NE(second.status, 0);
  EXPECT_THAT(second.err, HasSubstr("another session is recording into it"));
}

TEST(Fifo, WithNoWriterIsAnErrorAtOnce) {
  const TempDir folder;
  ASSERT_EQ(mkfifo((folder / "fifo").c_str(), 0600), 0);
  const Result result =
      Process({built("fiberscope"), "info", folder / "fifo"}).wait(std::chrono::seconds(20));
  EXPECT_NE(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("fifo"));
}

}  // namespace
}  // namespace fiberscope::test
