// A process that is read from outside behaves as it does alone.
#include <random>
#include <thread>

#include "outside.hpp"

namespace fiberscope::test {
namespace {

// With perf events, and with ptrace in their place.
class Unharmed : public testing::TestWithParam<bool> {
 protected:
  static Words command() {
    return fiberscope_without(GetParam() ? Words{"perf_event_open"} : Words{});
  }
  [[nodiscard]] Words record(const Subject& subject, const std::string& seconds) const {
    return command() + Words{"record",     "--pid", subject.pid(), "--all-tasks",
                             "--duration", seconds, "-o",          folder_ / "out"};
  }

  const TempDir folder_;
};

TEST_P(Unharmed, HasNoCallCutShort) {
  Subject subject({built("outside-host"), "calls"});
  for (int look = 0; look < 5; ++look) {
    EXPECT_EQ(count_tasks(listing({"--pid", subject.pid()}, command()), "", "sleep_in_poll"), 1);
  }
  const Result result = run(record(subject, "1.5"));
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_GT(Seen::in_file(folder_ / "out").in(SampleState::kRunning).size(), 0U);
  auto figures = subject.finish();
  EXPECT_GT(figures["polls"], 50);
  EXPECT_EQ(figures["cut_short"], 0);
}

TEST_P(Unharmed, HasNoLongReadCutShort) {
  Subject subject({built("outside-host"), "reads"});
  EXPECT_EQ(run(record(subject, "0.5")).status, 0);
  EXPECT_EQ(subject.finish().at("cut_short"), 0);
}

TEST_P(Unharmed, GoesOnWheneverFiberscopeIsKilled) {
  Subject subject({built("outside-host"), "shares"});
  std::mt19937 random(1);
  for (int trial = 0; trial < 12; ++trial) {
    Process reader(record(subject, "100"));
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 150'000));
    kill(reader.pid(), SIGKILL);
    EXPECT_EQ(reader.wait().status, 128 + SIGKILL);
    const std::string status = read_file("/proc/" + subject.pid() + "/status");
    ASSERT_THAT(status, HasSubstr("TracerPid:\t0\n"));
    ASSERT_THAT(status, HasSubstr("State:\tR"));
  }
  EXPECT_GT(subject.finish()["in_alpha"], 0);
}

INSTANTIATE_TEST_SUITE_P(Outside, Unharmed, testing::Bool(),
                         [](auto& mode) { return mode.param ? "Ptrace" : "Perf"; });

TEST(Outside, FaultsInNoUntouchedPage) {
  Subject subject({built("outside-host"), "sparse"});
  for (const Words& forbidden : {Words{}, {"ioctl"}}) {
    const Json tasks = listing({"--pid", subject.pid()}, fiberscope_without(forbidden));
    EXPECT_EQ(count_tasks(tasks, "parked", ""), 0) << tasks;
  }
  auto figures = subject.finish();
  EXPECT_EQ(figures["before"], 64);
  EXPECT_EQ(figures["after"], 64);
}

}  // namespace
}  // namespace fiberscope::test
