// What a scheduler's author gets: the smallest example's known answers, and the checking mode.
#include <gmock/gmock.h>

#include "support/checks.hpp"

namespace fiberscope::test {
namespace {

using testing::HasSubstr;

void expect_round_robin(const Seen& seen) {
  expect_roots(seen);
  for (const char* name : {"heavy", "light"}) {
    const Seen turns = seen.named(name).through("compute");
    EXPECT_EQ(turns.task_count(), 1U) << seen.text();
    EXPECT_EQ(turns.through(name).size(), turns.size());
    EXPECT_EQ(seen.through(name).named(name).size(), seen.through(name).size());
    EXPECT_GT(turns.in(SampleState::kRunning).size(), 0U);
    EXPECT_GT(turns.in(SampleState::kReady).size(), 0U);
    EXPECT_EQ(turns.in(SampleState::kParked).size(), 0U);
  }
  // It computes for three times as long. A busy machine stretches the two unequally.
  const Seen running = seen.in(SampleState::kRunning);
  EXPECT_GT(running.named("heavy").ticks(), running.named("light").ticks());

  const Seen waiting = seen.named("waiter").in(SampleState::kParked);
  EXPECT_GT(waiting.ticks(), 300) << seen.text();
  for (const SeenSample& sample : waiting) {
    Words leaves = *sample.functions;
    leaves.resize(4);
    EXPECT_THAT(leaves, testing::ElementsAre("jump", "wait_on", "await_first", "start"));
  }
}

TEST(RoundRobin, RunningAndParkedTasksHaveTheirNamesAndStacks) {
  expect_round_robin(record({"--all-tasks"}, {built("example-round-robin")}).seen);
}

TEST(TwoWorkers, PassTheCheckAndShowTheirFiveTasksAndNoOther) {
  const auto [result, seen] = record({"--all-tasks", "--trace"},
                                     {built("fiberscope"), "check", "--", built("two-workers")});
  EXPECT_THAT(result.err, HasSubstr("no misuse in 5 tasks"));
  expect_roots(seen);
  EXPECT_EQ(seen.through("crunch").named("cruncher").size(), seen.through("crunch").size());
  EXPECT_EQ(seen.through("crunch").task_count(), 4U) << seen.text();
  EXPECT_GT(seen.named("sleeper").through("wait_at_gate").in(SampleState::kParked).ticks(), 300);
  // The ucontext adapter finds the first stack before the hooks announce it.
  std::set<TaskId> unended;
  for (const TraceEvent& event : seen.profile().trace) {
    if (seen.profile().task(event.task).is_thread) continue;
    if (event.kind == TraceEvent::Kind::kCreate) unended.insert(event.task);
    if (event.kind == TraceEvent::Kind::kEnd) unended.erase(event.task);
  }
  EXPECT_THAT(unended, testing::IsEmpty());
}

TEST(Check, LeavesTheStacksOfAProfileAsTheyWere) {
  const auto [result, seen] =
      record({"--all-tasks"}, {built("fiberscope"), "check", "--", built("example-round-robin")});
  EXPECT_THAT(result.err, HasSubstr("no misuse in 3 tasks and 88 switches"));
  expect_round_robin(seen);
}

TEST(Check, FindsNothingInCorrectSchedulers) {
  for (const Words& command :
       {Words{"check", "--", built("example-server"), "--seconds", "1"},
        Words{"check", built("misuses")},
        Words{"run", built("fiberscope"), "check", built("boost-profiled")}}) {
    const Result result = fiberscope(command);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.err, HasSubstr("no misuse"));
  }
}

TEST(Check, SaysOnceThatItSawNoHook) {
  const Result result = fiberscope({"check", "--", "bash", "-c", "/bin/true; exit 7"});
  EXPECT_EQ(result.status, 7);
  EXPECT_THAT(result.err, HasSubstr("called no hook"));
  EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result;
}

TEST(Check, WorksByLinkingInEitherOrder) {
  EXPECT_THAT(run({built("misuses-linked"), "end-twice"}).err, HasSubstr("task ended twice"));
}

struct Mistake {
  std::string name;
  std::string finding;
  std::string hook;
};
using Misuse = testing::TestWithParam<Mistake>;

TEST_P(Misuse, IsNamed) {
  const Result result = fiberscope({"check", "--", built("misuses"), GetParam().name});
  EXPECT_EQ(result.status, 128 + SIGABRT);
  EXPECT_THAT(result.err, testing::ContainsRegex("fiberscope check: " + GetParam().finding));
  EXPECT_THAT(result.err, HasSubstr(GetParam().hook + " on thread"));
  EXPECT_THAT(result.err, HasSubstr(built("misuses") + " 0x"));
}

const std::vector<Mistake> kMistakes = {
    {"no-begin", "missing first half.*'victim'", "switch_end"},
    {"no-end", "missing second half", "switch_begin"},
    {"exit-in-switch", "missing second half", "exit"},
    {"no-halves", "jump without hooks.*stack of task #2 'victim'", "switch_begin"},
    {"null-arrived", "wrong task.*on its own stack.*'victim'", "switch_end"},
    {"short-stack", "wrong task, or wrong stack bounds.*'victim'", "switch_end"},
    {"top-for-bottom", "wrong stack bounds.*lowest address", "task_create"},
    {"no-stack-size", "wrong stack bounds.*or neither", "task_create"},
    {"no-size", "bad task info", "task_create"},
    {"reused-stack", "stack in use.*'victim'", "task_create"},
    {"free-first", "stack freed too early.*'victim'", "task_end"},
    {"end-twice", "task ended twice.*'victim'.*ended at", "task_end"},
    {"end-elsewhere", "end of a running task.*'victim'", "task_end"},
    {"resume-ended", "switch to an ended task.*'victim'", "switch_end"},
    {"wake-ended", "use of an ended task.*'victim'", "task_ready"},
    {"two-workers", "task on two workers.*'victim'", "switch_end"},
    {"own-pointer", "not a task", "task_ready"},
    {"local-reason", "short-lived reason", "task_wait"},
    {"early-context", "context outside a switch", "switch_context"},
    {"wrong-context", "wrong context", "switch_context"},
    {"stop-in-task", "worker stopped in a task.*'victim'", "worker_stop"},
};
INSTANTIATE_TEST_SUITE_P(Check, Misuse, testing::ValuesIn(kMistakes), [](const auto& mistake) {
  std::string name = mistake.param.name;
  std::ranges::replace(name, '-', '_');
  return name;
});

}  // namespace
}  // namespace fiberscope::test
