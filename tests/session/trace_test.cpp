// The trace, origins, holders and turns, as they reach the recording.
#include <unistd.h>

#include "live.hpp"

namespace fiberscope::test {
namespace {

using Kind = TraceEvent::Kind;

std::vector<std::string> story_of(const Profile& profile) {
  constexpr std::array kVerbs = {"replaces", "woken by", "made by", "ends", "gap"};
  std::vector<std::string> lines;
  for (const TraceEvent& event : profile.trace) {
    const auto wait = profile.waits.find(event.wait);
    lines.push_back(profile.task_name(event.task) + " " +
                    kVerbs.at(static_cast<std::size_t>(event.kind)) + " " +
                    profile.task_name(event.other) +
                    (wait != profile.waits.end() ? " on " + wait->second.reason : ""));
  }
  return lines;
}

TEST(Trace, TellsEveryEventInOrderEvenOfTasksThatAreGone) {
  fiberscope_worker_start("main");
  Session session({.trace = true});
  {
    Fiber job({.name = "job"}, [] {
      fiberscope_task_wait("mail", nullptr);
      Fiber::park();
    });
    job.resume();
    std::thread(fiberscope_task_ready, job.handle()).join();
    fiberscope_task_ready(job.handle());
    job.resume();
  }
  await_rounds(session, 2);
  const Profile profile = profile_of(session.stop());
  EXPECT_THAT(story_of(profile), testing::ElementsAre("job made by main", "job replaces main",
                                                      "main replaces job on mail", "job woken by ",
                                                      "job woken by main", "job replaces main",
                                                      "job ends ", "main replaces "));
  EXPECT_FALSE(profile.trace.at(3).worker);
  EXPECT_EQ(profile.status.lost_events, 0U);
}

TEST(Trace, CountsWhatItLosesAndMarksWhere) {
  constexpr std::uint64_t kResumes = 400'000;
  Fiber fiber({.name = "spinner"}, [] {
    for (;;) Fiber::park();
  });
  fiber.resume();
  Session session({.trace = true});
  for (std::uint64_t i = 0; i < kResumes; ++i) fiber.resume();
  const Profile profile = profile_of(session.stop());
  const auto count = [&](Kind kind) {
    return static_cast<std::uint64_t>(std::ranges::count(profile.trace, kind, &TraceEvent::kind));
  };
  EXPECT_EQ(count(Kind::kSwitch) + profile.status.lost_events, 2 * kResumes);
  EXPECT_EQ(count(Kind::kGap) != 0, profile.status.lost_events != 0);
  EXPECT_GT(count(Kind::kSwitch), 60'000U);
}

TEST(Origins, GiveParentSpawnStackHolderAndStackUse) {
  Session session({.all_tasks = true, .spawn_stacks = true});
  std::optional<Fiber> child;
  Fiber parent({.name = "parent"}, [&] {
    in_gamma([&] {
      child.emplace(FiberOptions{.name = "child"}, [] {
        fiberscope_task_wait("lock", nullptr);
        descend(1000, Fiber::park);
      });
    });
    Fiber::park();
  });
  parent.resume();
  child->resume();
  await_rounds(session, 5);
  fiberscope_task_holder(child->handle(), parent.handle());
  fiberscope_task_name(child->handle(), "renamed");
  await_rounds(session, 5);
  const Seen seen = finish(session);
  const Profile& profile = seen.profile();

  const Sample last = *std::prev(seen.named("renamed").end());
  const TaskInfo& info = profile.task(last.task);
  EXPECT_EQ(profile.task_name(info.parent), "parent");
  EXPECT_EQ(profile.waits.at(last.wait).holder, info.parent);
  std::string spawned_in;
  for (StackId at = info.spawn_stack; at != StackId::kEmpty; at = profile.node(at).caller) {
    spawned_in +=
        profile.symbols.text(profile.symbols.frames.at(profile.node(at).location).back().function);
  }
  EXPECT_THAT(spawned_in, testing::HasSubstr("in_gamma"));
  EXPECT_TRUE(profile.trace.empty());

  const StackUse& use = profile.stack_uses.back();
  EXPECT_EQ(use.task, last.task);
  EXPECT_EQ(use.size_bytes, child->stack().size());
  // A frame of descend() is 16 to 32 bytes.
  EXPECT_THAT(use.used_bytes, testing::AllOf(testing::Ge(16'000U), testing::Le(34'000U)));
}

TEST(Turns, EndAtASwitchAndNotBefore) {
  Fiber hog({.name = "hog"}, [] { burn_cpu(60ms); });
  Fiber polite({.name = "polite"}, [] {
    for (;; Fiber::park()) spin_for(1us);
  });
  fiberscope_worker_start(nullptr);
  Session session;
  hog.resume();
  repeat_for_cpu(100ms, [&] { polite.resume(); });
  const Seen seen = finish(session);
  const auto new_turns = [&](const char* name) {
    return seen.named(name).where([](auto& sample) { return !sample.same_turn; }).size();
  };
  EXPECT_GT(seen.named("hog").sightings(), 10U);
  EXPECT_EQ(new_turns("hog"), 1U);
  // Two ticks can come at once, when the first was late.
  EXPECT_GT(new_turns("polite"), seen.named("polite").size() / 2);
}

TEST(Serving, LetsALinkedProgramBeAskedBesideItsOwnSession) {
  Fiber waiter({.name = "waiter"}, Fiber::park);
  waiter.resume();
  serve();
  Session session({.all_tasks = true});
  const Result result = fiberscope({"tasks", "--pid", std::to_string(getpid())});
  EXPECT_THAT(result.out, testing::HasSubstr("waiter")) << result;
  EXPECT_EQ(finish(session).named("waiter").size(), 1U);
}

}  // namespace
}  // namespace fiberscope::test
