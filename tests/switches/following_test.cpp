// Programs that switch by routines of their own, or by longjmp, under `fiberscope record`.
#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "support/checks.hpp"

namespace fiberscope::test {
namespace {

using testing::HasSubstr;

// What scheduler.c does.
constexpr std::size_t kWaiters = 20;
constexpr std::size_t kBusyTasks = 2;

Recorded record_as_alone(const Words& flags, const Words& program) {
  const Result alone = run(program);
  EXPECT_NE(alone.out, "") << alone;
  Recorded recorded = record(Words{"--all-tasks"} + flags, program);
  EXPECT_EQ(recorded.result.status, alone.status) << recorded.result;
  EXPECT_EQ(recorded.result.out, alone.out);
  return recorded;
}

// Whether or not its switches are followed.
void expect_running_stacks(const Seen& seen) {
  for (const char* work : {"crunch", "grind"}) {
    const Seen busy = seen.through(work);
    EXPECT_GE(busy.sightings(), 30U) << work << seen.text();
    EXPECT_EQ(busy.task_count(), 1U) << work << busy.text();
    EXPECT_EQ(busy.through("task_main").size(), busy.size()) << busy.text();
  }
  EXPECT_EQ(seen.through("take_turns").task_count(), kBusyTasks);
  EXPECT_EQ(seen.dropped(DropReason::kUnknownStack), 0U);
}

void expect_every_task(const Seen& seen) {
  expect_running_stacks(seen);
  EXPECT_EQ(seen.profile().status.fibers, kWaiters + kBusyTasks);
  EXPECT_EQ(seen.where([](auto& sample) { return sample.unfollowed; }).size(), 0U);
  EXPECT_EQ(seen.through("take_turns").in(SampleState::kParked).task_count(), kBusyTasks);

  // Each waits at a depth of its own.
  const Seen waiting = seen.through("wait_at_gate").in(SampleState::kParked);
  std::set<std::pair<TaskId, std::ptrdiff_t>> tasks_at_depths;
  std::set<std::ptrdiff_t> depths;
  for (const SeenSample& sample : waiting) {
    const auto depth = std::ranges::count(*sample.functions, "descend");
    tasks_at_depths.emplace(sample.task, depth);
    depths.insert(depth);
  }
  EXPECT_EQ(waiting.task_count(), kWaiters) << seen.text();
  EXPECT_EQ(tasks_at_depths.size(), kWaiters) << waiting.text();
  EXPECT_EQ(depths.size(), kWaiters) << waiting.text();
  EXPECT_EQ(waiting.through("task_main").size(), waiting.size()) << waiting.text();
  EXPECT_GT(seen.through("run_turns").in(SampleState::kParked).size(), 0U) << seen.text();
  // A plugin's start-up code has no unwind entry.
  expect_roots(seen.where([](auto& sample) { return !sample.through("on_module_loaded"); }));
}

SwitchRoutine routine_named(const Seen& seen, std::string_view name) {
  for (const auto& [id, routine] : seen.profile().switch_routines) {
    if (routine.name == name) return routine;
  }
  throw std::runtime_error(std::string(name) + " is not in the recording");
}

std::size_t lines_with(const std::string& text, const std::string& part) {
  std::istringstream lines(text);
  std::size_t count = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.find(part) != std::string::npos) ++count;
  }
  return count;
}

struct Mechanism {
  std::string name;
  std::string routine;
  std::string_view how = SwitchRoutine::kRedirected;
};

void PrintTo(const Mechanism& mechanism, std::ostream* out) { *out << mechanism.name; }

class OwnScheduler : public testing::TestWithParam<Mechanism> {};
INSTANTIATE_TEST_SUITE_P(
    Switching, OwnScheduler,
    testing::Values(Mechanism{"pushing", "swap_pushing"}, Mechanism{"records", "swap_records"},
                    Mechanism{"handing", "swap_handing"}, Mechanism{"inlined", "swap_inlined"},
                    Mechanism{"own-jumps", "own_longjmp"},
                    Mechanism{"libc-jumps", "_longjmp", SwitchRoutine::kInterposed},
                    Mechanism{"signal-jumps", "siglongjmp", SwitchRoutine::kInterposed}),
    [](auto& mechanism) { return "By_" + mechanism.param.routine; });

TEST_P(OwnScheduler, OnOneThread) {
  const auto [result, seen] = record_as_alone({}, {built("own-scheduler"), GetParam().name});
  EXPECT_EQ(result.status, 7);
  expect_every_task(seen);
  EXPECT_EQ(routine_named(seen, GetParam().routine).how, GetParam().how);
  EXPECT_EQ(lines_with(result.err, "not seen"), 0U) << result;
}

TEST_P(OwnScheduler, WithTasksThatMoveBetweenThreads) {
  const auto [result, seen] =
      record_as_alone({}, {built("own-scheduler"), GetParam().name, "threads"});
  expect_every_task(seen);
  for (const char* work : {"crunch", "grind"}) {
    for (const std::uint32_t worker : {0U, 1U}) {
      EXPECT_GT(seen.through(work).on(worker).size(), 5U) << work << " on " << worker;
    }
  }
}

// The handler reads such a task's stack through the kernel, and so sleeps on that lock.
TEST(OwnRoutine, IsNotMissedWhenTheHandlerWaitsForTheMemoryMap) {
  const auto [result, seen] =
      record_as_alone({"--capture", "inline"}, {built("own-scheduler"), "pushing", "remapping"});
  expect_every_task(seen);
  EXPECT_EQ(seen.through("fiberscope_call_on_stack").size(), 0U) << seen.text();
  EXPECT_EQ(lines_with(result.err, "not seen"), 0U) << result;
}

TEST(OwnRoutine, InAPlugin) {
  const auto [result, seen] =
      record_as_alone({}, {built("plugin-host"), built_library("libown-scheduler-plugin.so")});
  expect_every_task(seen);
  EXPECT_THAT(routine_named(seen, "swap_pushing").module, HasSubstr("own-scheduler-plugin"));
}

TEST(OwnRoutine, InAStrippedProgram) {
  for (const char* mechanism : {"pushing", "own-jumps"}) {
    const auto [result, seen] = record_as_alone({}, {built("own-scheduler-stripped"), mechanism});
    EXPECT_EQ(seen.profile().status.fibers, kWaiters + kBusyTasks);
    // The thread's own stack is parked too.
    EXPECT_EQ(seen.in(SampleState::kParked).task_count(), kWaiters + kBusyTasks + 1);
    expect_roots(seen);
  }
}

TEST(Longjmp, HandlingErrorsMakesNoTasks) {
  const auto [result, seen] = record_as_alone({}, {built("longjmp-errors")});
  EXPECT_EQ(result.out, "200 errors\n");
  EXPECT_EQ(seen.profile().status.fibers, 0U);
  EXPECT_EQ(seen.through("fail_below").task_count(), 2U);
  EXPECT_GE(seen.through("fail_below").in(SampleState::kRunning).sightings(), 30U) << seen.text();
  EXPECT_THROW(routine_named(seen, "siglongjmp"), std::runtime_error);
}

// Returns what oddities.c printed.
std::string expect_only_waiters_to_remain(const char* habit) {
  const auto [result, seen] = record({"--all-tasks"}, {built("switch-oddities"), habit});
  EXPECT_EQ(result.status, 0) << result;
  const Seen at_end =
      seen.in(SampleState::kParked).where([&profile = seen.profile()](const SeenSample& sample) {
        return sample.unclosed && !profile.task(sample.task).is_thread;
      });
  EXPECT_EQ(at_end.task_count(), 4U) << at_end.text();
  EXPECT_EQ(at_end.through("waits").task_count(), 4U) << at_end.text();
  return result.out;
}

TEST(OddScheduler, HandsOverNumbersInVectorRegisters) {
  EXPECT_EQ(expect_only_waiters_to_remain("hands_over_numbers"), "sum 80\n");
}

TEST(OddScheduler, MapsOverParkedStacks) {
  expect_only_waiters_to_remain("maps_over_parked_stacks");
}

TEST(OddScheduler, UnmapsParkedStacks) { expect_only_waiters_to_remain("unmaps_parked_stacks"); }

TEST(OddScheduler, SavesFarFromItsJump) {
  expect_only_waiters_to_remain("saves_far_from_its_jump");
}

#ifdef __x86_64__
TEST(OddScheduler, ReturnsIntoAPlantedExit) {
  expect_only_waiters_to_remain("returns_into_planted_exit");
}

TEST(OddScheduler, SwitchesInInlineAssembly) { expect_only_waiters_to_remain("switches_inline"); }
#endif

// The running stacks are kept, no parked one is made up, and one line gives the cause.
void expect_to_be_left_alone(const Recorded& recorded, const std::string& cause) {
  const auto& [result, seen] = recorded;
  expect_running_stacks(seen);
  EXPECT_EQ(seen.through("crunch").where([](auto& sample) { return !sample.unfollowed; }).size(),
            0U);
  EXPECT_EQ(seen.through("task_main").in(SampleState::kParked).size(), 0U);
  EXPECT_EQ(lines_with(result.err, cause), 1U) << result;
}

TEST(LeftAlone, WithNoPatch) {
  const Recorded recorded = record_as_alone({"--no-patch"}, {built("own-scheduler"), "pushing"});
  expect_to_be_left_alone(recorded, "--no-patch");
  EXPECT_FALSE(routine_named(recorded.seen, "swap_pushing").followed());
}

TEST(LeftAlone, NoPatchStillFollowsTheCLibrary) {
  expect_every_task(record_as_alone({"--no-patch"}, {built("own-scheduler"), "signal-jumps"}).seen);
}

TEST(LeftAlone, ARoutineThatIsNotUnderstood) {
  const Words program = {built("own-scheduler"), "scrambling"};
  expect_to_be_left_alone(record_as_alone({}, program), "switches were not seen");
  expect_to_be_left_alone(record_as_alone({"--switch", "swap_scrambling"}, program),
                          "swap_scrambling");
}

// The command runs under the rule too, as it does in a service or a container.
void expect_code_to_stay_unwritten(const std::string& rule) {
  const Words launcher = {built("strict-system"), rule};
  const Words program = {built("own-scheduler"), "pushing"};
  const Result alone = run(launcher + program);
  if (alone.status == 77) GTEST_SKIP() << "this kernel has no " << rule;
  const TempDir folder;
  const Words command = {built("fiberscope"), "record", "--all-tasks", "-o", folder / "run", "--"};
  const Result result = run(launcher + command + program);
  ASSERT_EQ(result.status, 7) << result;
  EXPECT_EQ(result.out, alone.out);
  expect_to_be_left_alone({result, Seen::in_file(folder / "run")},
                          "the system forbids writing to code");
}

TEST(LeftAlone, WhereTheKernelForbidsWritingToCode) { expect_code_to_stay_unwritten("mdwe"); }

TEST(LeftAlone, WhereAFilterForbidsWritingToCode) { expect_code_to_stay_unwritten("seccomp"); }

TEST(LeftAlone, UnderAFilterThatTheCommandIsNotUnder) {
  const Words program = {built("strict-system"), "seccomp", built("own-scheduler"), "pushing"};
  if (run(program).status == 77) GTEST_SKIP() << "this kernel has no seccomp";
  expect_to_be_left_alone(record_as_alone({}, program), "under a seccomp filter");
}

TEST(SwitchFlag, AnUnknownNameGetsOneLine) {
  const auto [result, seen] =
      record_as_alone({"--switch", "no_such_function"}, {built("own-scheduler"), "pushing"});
  EXPECT_EQ(lines_with(result.err, "no_such_function"), 1U) << result;
  EXPECT_THAT(result.err, HasSubstr("no module that the program loaded has a function of that"));
  expect_every_task(seen);
}

TEST(SwitchFlag, AFunctionThatDoesNotSwitchIsNotRedirected) {
  const auto [result, seen] =
      record_as_alone({"--switch", "crunch"}, {built("own-scheduler"), "pushing"});
  EXPECT_EQ(routine_named(seen, "crunch").reason, "it does not move to another stack");
  expect_every_task(seen);
}

TEST(UnloadedUnwindTables, InDebugFrame) {
  expect_every_task(record_as_alone({}, {built("own-scheduler-debug-frame"), "pushing"}).seen);
}

TEST(UnloadedUnwindTables, CompressedInASeparateDebugFile) {
  const TempDir folder;
  const std::string whole = built("own-scheduler-debug-frame");
  const std::string debug = folder / "scheduler.debug";
  ASSERT_EQ(run({OBJCOPY, "--only-keep-debug", "--compress-debug-sections", whole, debug}).status,
            0);
  ASSERT_EQ(
      run({OBJCOPY, "-S", "--add-gnu-debuglink=" + debug, whole, folder / "scheduler"}).status, 0);
  expect_every_task(record_as_alone({}, {folder / "scheduler", "pushing"}).seen);
}

TEST(UnloadedUnwindTables, InAnEhFrameWithNoIndex) {
  expect_every_task(record_as_alone({}, {built("own-scheduler-no-index"), "pushing"}).seen);
}

}  // namespace
}  // namespace fiberscope::test
