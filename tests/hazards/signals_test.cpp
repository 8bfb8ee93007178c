// Hazards from the signal and the clock: waits, masks, handlers, load, and a listener that stalls.
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "hazards.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Signals : public BothModes {};

TEST_P(Signals, NoWaitReturnsEarly) {
  const Seen seen = record_well(kFast, host("waits")).seen;
  for (const char* wait : {"usleep", "poll", "select", "epoll_wait"}) {
    EXPECT_GT(seen.in(SampleState::kSleeping).through(wait).size(), 0U) << wait << seen.text();
  }
}

TEST_P(Signals, AnIdleLoopsSleepIsNotBilledToItsCallback) {
  const auto [result, whole] = record_well({"--rate", "4000"}, host("idle_loop"));
  const Seen seen = whole.through("uv_run");
  const double truth = std::stod(result.out);
  EXPECT_NEAR(seen.through("in_alpha").ticks() / seen.ticks(), truth,
              share_tolerance(truth, seen.effective_size()));
  EXPECT_GT(seen.in(SampleState::kSleeping).through("epoll_").sightings(), 30U) << seen.text();
  EXPECT_EQ(seen.in(SampleState::kSleeping).through("in_alpha").size(), 0U);
}

TEST_P(Signals, ErrnoNeverChanges) {
  for (const std::string& runtime : kRuntimes) record_well(kFast, host("errno_sentinel", runtime));
}

TEST_P(Signals, AWorkerThatBlocksTheSignalIsNamedAndCostsTheOthersNothing) {
  const auto [result, seen] = record_well({}, host("blocks_the_signal"));
  EXPECT_THAT(result.err, HasSubstr("signal_blocked: the worker blocks the profiler's signal"));
  EXPECT_GT(seen.through("in_alpha").sightings(), 30U) << seen.text();
  EXPECT_EQ(seen.through("in_beta").in(SampleState::kRunning).size(), 0U);
}

TEST_P(Signals, AReplacedHandlerIsLeftInPeaceAndNamed) {
  const auto [result, seen] = record_well({"--rate", "4000"}, host("replaces_the_handler"));
  EXPECT_THAT(result.err, HasSubstr("handler_replaced: the program took over"));
  EXPECT_GT(seen.dropped(DropReason::kHandlerReplaced), 10U);

  const Seen elsewhere = record_well({"--signal", "WINCH"}, host("replaces_the_handler")).seen;
  EXPECT_GT(elsewhere.through("in_beta").sightings(), 10U);
}

TEST_P(Signals, AProgramMayBorrowTheSignalWithTheOldCallsAndGiveItBack) {
  const Seen seen = record_well({"--capture", "timer"}, host("borrows_the_signal"), 10).seen;
  EXPECT_GT(seen.through("in_alpha").sightings(), 10U) << seen.text();
}

TEST_P(Signals, AHandlerThatIsMerelyResetComesBack) {
  for (const char* capture : {"suspend", "timer"}) {
    const Seen seen = record_well({"--capture", capture}, host("resets_every_signal")).seen;
    EXPECT_GT(seen.through("in_alpha").sightings(), 30U) << capture;
  }
}

TEST_P(Signals, WorkInLockstepWithTheClockGetsItsShare) {
  const auto [result, whole] = record_well({}, host("lockstep"));
  if (whole.profile().status.timer_only) {
    GTEST_SKIP() << "the CPU timer alone is in step with this work";
  }
  // Waits for a core are left out: they get a recent stack, and begin in step with the clock too.
  const Seen seen = whole.through("spin_to_phase").where([](auto& one) { return !one.off_core; });
  const double truth = std::stod(result.out);
  // The more of them there are, the more stacks are from the first millisecond after one.
  const double waited = whole.where([](auto& one) { return one.off_core; }).ticks() / whole.ticks();
  EXPECT_NEAR(seen.through("in_alpha").ticks() / seen.ticks(), truth,
              share_tolerance(truth, seen.effective_size()) + truth * waited);
}

TEST_P(Signals, SixtyFourBusyWorkersGetTheirShares) {
  const Seen seen = record_well({}, host("many_busy_workers")).seen;
  const Seen alpha = seen.through("in_alpha");
  const Seen beta = seen.through("in_beta");
  EXPECT_EQ(alpha.task_count(), 16U);
  EXPECT_EQ(beta.task_count(), 48U);
  EXPECT_NEAR(alpha.ticks() / (alpha.ticks() + beta.ticks()), 0.25,
              share_tolerance(0.25, seen.through("workload::in_").effective_size()));
}

TEST_P(Signals, AThousandIdleThreadsAtTheHighestRateBringNoStorm) {
  const Seen seen = record_well({"--rate", "100000"}, host("many_idle_threads")).seen;
  const Profile& profile = seen.profile();
  EXPECT_EQ(profile.workers.size(), 1001U);
  // A round over them all takes up to 6 ms, and the rest after it three times that.
  EXPECT_GT(seen.through("in_alpha").size(), 8U);
  EXPECT_LT(profile.achieved_hz(), 90'000);
  // A signal is what makes a running sample. A thread gets a few as it starts and as it ends.
  EXPECT_LT(seen.in(SampleState::kRunning).size() - seen.on(0).in(SampleState::kRunning).size(),
            5000U);
}

TEST(Crowd, AHeartbeatNeitherWaitsNorPaysForTheWalksOfAHundredThousandTasks) {
  const auto [result, seen] = record({"--all-tasks"}, host("crowd_and_heartbeat"));
  ASSERT_EQ(result.status, 0) << result;
  const Seen crowd = seen.in(SampleState::kParked).where([](auto& sample) {
    return sample.through("fiber_main") && !sample.through("in_gamma");
  });
  EXPECT_EQ(crowd.task_count(), 100'000U);
  EXPECT_GT(seen.through("in_gamma").sightings(), 20U) << seen.text();

  // The kernel's counts, which leave out the time that a busy machine keeps a thread from a core.
  struct Beats {
    long count, sleeps, cpu_ns, listener_cpu_ns;
  };
  std::array<Beats, 2> runs{};
  std::istringstream printed(result.out);
  for (Beats& run : runs) printed >> run.count >> run.sleeps >> run.cpu_ns >> run.listener_cpu_ns;
  ASSERT_TRUE(printed) << result;
  const auto& [alone, crowded] = runs;
  // A beat sleeps once. The few to spare are for the kernel's own locks.
  EXPECT_LE(crowded.sleeps, crowded.count + crowded.count / 100) << result;
  // A worker spins while it is held, so one held for the walks would use as much as the listener.
  EXPECT_LT(crowded.cpu_ns - alone.cpu_ns, crowded.listener_cpu_ns / 2) << result;
}

// A program with tasks in churn, under `record`, which the test can stop in whole or in part.
class Stalls : public BothModes {
 protected:
  Stalls() {
    std::string word;
    std::istringstream(process_.await_output("\n")) >> word >> pid_ >> progress_address_;
  }

  [[nodiscard]] pid_t listener() const {
    for (const auto& thread :
         std::filesystem::directory_iterator("/proc/" + std::to_string(pid_) + "/task")) {
      if (read_file(thread.path() / "comm") == "fiberscope\n") {
        return std::stoi(thread.path().filename());
      }
    }
    return 0;
  }

  [[nodiscard]] std::uint64_t progress() const {
    std::uint64_t steps = 0;
    const iovec local{&steps, sizeof steps};
    const iovec remote{reinterpret_cast<void*>(progress_address_), sizeof steps};
    process_vm_readv(pid_, &local, 1, &remote, 1, 0);
    return steps;
  }

  // In this many steps every task has ended, and its stack has been unmapped.
  void await_progress() const {
    const std::uint64_t wanted = progress() + 3000;
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (progress() < wanted) {
      ASSERT_LT(std::chrono::steady_clock::now(), deadline) << "the worker is held up";
      std::this_thread::sleep_for(500us);
    }
  }

  // Lets a stopped thread go on to its next stop, with the signal that it had stopped for.
  int step(__ptrace_request how, pid_t tid) {
    ptrace(how, tid, 0, signal_);
    int status = 0;
    if (how != PTRACE_DETACH) waitpid(tid, &status, __WALL);
    signal_ = status >> 8 == SIGURG ? SIGURG : 0;
    return status;
  }

  Seen finish() {
    await_progress();
    kill(process_.pid(), SIGUSR1);
    const Result result = process_.wait();
    EXPECT_EQ(result.status, 0) << result;
    Seen seen = Seen::in_file(folder_ / "out");
    expect_strands_keep_their_stacks(seen);
    expect_roots(seen);
    EXPECT_GT(seen.sightings(), 30U);
    // Not all are drops: a worker that was waiting for a core meanwhile has not moved.
    EXPECT_GT(seen.profile().status.rounds - seen.profile().status.rounds_taken, 3000U);
    return seen;
  }

  const TempDir folder_;
  Process process_{
      Words{built("fiberscope"), "record", "-o", folder_ / "out", "--task-budget", "1"} + kFast +
      mode() + host("churn_until_told")};
  pid_t pid_ = 0;
  std::uintptr_t progress_address_ = 0;
  int signal_ = 0;
};

TEST_P(Stalls, TheWorkerGoesOnWhereverTheListenerStops) {
  const pid_t tid = listener();
  std::mt19937 random(7);
  for (int stall = 0; stall < 60; ++stall) {
    if (ptrace(PTRACE_SEIZE, tid, 0, PTRACE_O_TRACESYSGOOD) != 0) GTEST_SKIP() << "needs ptrace";
    step(PTRACE_INTERRUPT, tid);
    // Every other time, right after it has armed the trigger. Otherwise, at any instruction.
    for (int calls = 0; stall % 2 == 0 && calls < 200; ++calls) {
      step(PTRACE_SYSCALL, tid);
      const std::string call = read_file("/proc/" + std::to_string(tid) + "/syscall");
      if (!call.starts_with(std::to_string(SYS_ioctl) + " ")) continue;
      step(PTRACE_SYSCALL, tid);
      break;
    }
    if (stall < 2) std::this_thread::sleep_for(200ms);
    await_progress();
    step(PTRACE_DETACH, tid);
    std::this_thread::sleep_for(std::chrono::microseconds(1000 + random() % 1000));
  }
  finish();
}

TEST_P(Stalls, TimeSpentStoppedIsCountedAsMissed) {
  for (int stop = 0; stop < 10; ++stop) {
    await_progress();
    kill(pid_, SIGSTOP);
    std::this_thread::sleep_for(stop == 0 ? 200ms : 5ms);
    kill(pid_, SIGCONT);
  }
  finish();
}

FIBERSCOPE_IN_BOTH_MODES(Signals);
FIBERSCOPE_IN_BOTH_MODES(Stalls);

}  // namespace
}  // namespace fiberscope::test
