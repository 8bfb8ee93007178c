// Workers that block all signals are sampled, and the program cannot tell.
#include "hazards.hpp"

namespace fiberscope::test {
namespace {

// Each place that a scenario works in takes 60 ms of processor time: 240 ticks.
Seen same_as_alone(const Words& program, const Words& flags = {"--rate", "4000"}) {
  const Result alone = run(program);
  EXPECT_EQ(alone.status, 0) << alone;
  const auto [result, seen] = record(flags, program);
  EXPECT_EQ(result.status, 0) << result;
  Seen running = seen.in(SampleState::kRunning);
  EXPECT_GT(running.through("in_alpha").sightings(), 10U) << seen.text();
  return running;
}

TEST(BlanketMasks, AreSampledWhetherSetInheritedOrGivenAtCreation) {
  for (const char* signal : {"URG", "WINCH"}) {
    const Seen seen =
        same_as_alone(host("blocks_everything"), {"--rate", "4000", "--signal", signal});
    EXPECT_GT(seen.through("in_beta").sightings(), 10U) << seen.text();
    EXPECT_GT(seen.through("in_gamma").sightings(), 10U) << seen.text();
  }
}

TEST(BlanketMasks, AreReadBackAsTheyWereAskedFor) { same_as_alone(host("reads_its_mask_back")); }

TEST(BlanketMasks, ReachNewProgramsWholeAndWithNothingPending) {
  same_as_alone(host("starts_programs_with_everything_blocked"), kFast);
}

TEST(BlanketMasks, AreSampledAfterSignalsThatCameLate) {
  same_as_alone(host("blocks_sigurg_by_the_system_call"), kFast);
}

TEST(BlanketMasks, AreSampledAfterExec) { same_as_alone(host("execs_with_everything_blocked")); }

TEST(BlanketMasks, KeepTheProgramsOwnSignalForWhoeverWaitsForIt) {
  for (const char* way : {"any", "sigwait", "signalfd"}) {
    SCOPED_TRACE(way);
    same_as_alone(host("collects_sigurg_behind_a_blanket", way));
  }
}

TEST(BlanketMasks, KeepTheProgramsHandlerOffTheirThreads) {
  for (const char* way : {"signal", "sigaction"}) {
    SCOPED_TRACE(way);
    same_as_alone(host("handles_sigurg_behind_a_blanket", way));
  }
}

TEST(BlanketMasks, LeaveAOneShotHandlerItsOneShot) {
  same_as_alone(host("handles_sigurg_once_behind_a_blanket"));
}

TEST(Signalfd, NeverDeliversTheProfilersSignal) { same_as_alone(host("opens_a_signalfd_late")); }

TEST(BlanketMasks, AreLeftAloneOnceTheProgramBlocksTheSignalByName) {
  same_as_alone(host("blocks_sigurg_and_then_everything"));
}

}  // namespace
}  // namespace fiberscope::test
