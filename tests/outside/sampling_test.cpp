// `record --pid` and `top` on a process that has no fiberscope in it.
#include "outside.hpp"
#include "support/checks.hpp"

namespace fiberscope::test {
namespace {

// With perf events, and with ptrace in their place.
class Sampled : public testing::TestWithParam<bool> {
 protected:
  Result ask(const Words& arguments) {
    return run(fiberscope_without(GetParam() ? Words{"perf_event_open"} : Words{}) + arguments +
               Words{"--pid", subject_.pid()});
  }

  Subject subject_{{built("outside-host"), "shares"}};
  const std::string file_ = subject_.folder / "out";
};

TEST_P(Sampled, GivesEachTaskItsShareAndListsTheParkedOnes) {
  const Result result = ask({"record", "--all-tasks", "--duration", "2", "-o", file_});
  ASSERT_EQ(result.status, 0) << result;
  auto taken = subject_.finish();
  const Seen seen = Seen::in_file(file_);
  const Seen running = seen.in(SampleState::kRunning).where([](const SeenSample& sample) {
    return !sample.off_core;
  });
  ASSERT_GT(running.size(), 40U) << seen.text();
  expect_roots(running);
  expect_tasks_keep_their_stacks(seen);
  const double all = taken["in_alpha"] + taken["in_beta"] + taken["in_gamma"];
  const auto count = static_cast<double>(running.size());
  for (const auto& [function, time] : taken) {
    const Seen its = running.through(function);
    EXPECT_NEAR(static_cast<double>(its.size()) / count, time / all,
                share_tolerance(time / all, count))
        << function;
    EXPECT_EQ(seen.through(function).task_count(), 1U) << function;
  }
  EXPECT_EQ(seen.in(SampleState::kParked).through("stay_parked").task_count(), 10U);

  // The thread's samples and drops cover the time that was asked for.
  const auto is_on_thread = [](const SeenSample& sample) { return sample.worker.has_value(); };
  const double ticks = seen.where(is_on_thread).ticks() + seen.drops().where(is_on_thread).ticks();
  const auto period = static_cast<double>(seen.profile().header.period_ns);
  EXPECT_NEAR(ticks * period, static_cast<double>(seen.profile().duration_ns()), 0.2e9);
  EXPECT_GE(seen.profile().duration_ns(), 1'900'000'000U);

  const Result report = fiberscope({"report", file_});
  EXPECT_THAT(report.out + report.err, HasSubstr("sampled from outside"));
  EXPECT_THAT(report.out + report.err, HasSubstr("Parked tasks were looked for"));
  EXPECT_THAT(fiberscope({"stalls", file_}).out, HasSubstr("Cannot tell"));
}

TEST_P(Sampled, ShowsInTop) {
  const Result result = ask({"top", "--count", "2", "--interval", "0.5"});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_THAT(result.out, HasSubstr("compute_for"));
  EXPECT_THAT(result.out, HasSubstr("stay_parked"));
  EXPECT_THAT(result.out, HasSubstr("outside-host"));
}

INSTANTIATE_TEST_SUITE_P(Outside, Sampled, testing::Bool(),
                         [](auto& mode) { return mode.param ? "Ptrace" : "Perf"; });

TEST(Outside, KeepsARecordingWhoseProcessEnds) {
  Subject subject({built("outside-host"), "shares"});
  Process recorder({"sh", "-c", "exec \"$@\" 2>&1", "sh", built("fiberscope"), "record", "--pid",
                    subject.pid(), "-o", subject.folder / "out"});
  recorder.await_output("Ctrl-C");
  usleep(700'000);
  subject.finish();
  EXPECT_EQ(recorder.wait().status, 0);
  const Seen seen = Seen::in_file(subject.folder / "out");
  EXPECT_TRUE(seen.profile().finished());
  EXPECT_GT(seen.through("in_alpha").size(), 0U) << seen.text();
}

}  // namespace
}  // namespace fiberscope::test
