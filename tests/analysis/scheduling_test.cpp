// Stalls, traces, deadlocks and origins, on recordings with known answers.
#include <random>

#include "analysis/trace.hpp"
#include "command.hpp"

namespace fiberscope::test {
namespace {

using enum TraceEvent::Kind;

class Scheduling : public testing::Test {
 protected:
  // The first sample begins a turn unless `like` says that it goes on.
  void turn(TaskId task, const Frames& frames, int samples, Sample like = {}) {
    like.task = task;
    like.stack = app.stack(frames);
    like.worker = worker;
    for (; samples > 0; --samples, like.same_turn = true) app.add(like);
  }
  void wait(TaskId task, TaskId holder, SampleState state = SampleState::kParked) {
    app.add({.ticks = 10,
             .task = task,
             .stack = app.stack({"transfer", "lock"}),
             .wait = app.writer().add(WaitInfo{"mutex", 0x70, holder}),
             .state = state,
             .open = true});
  }
  Words stalls(const Words& flags = {}) {
    return rows(json_of(Words{"stalls", path} + flags)["stalls"],
                {"task_name", "time_ns", "duration_ns"});
  }
  Words history(const std::string& task) {
    return rows(json_of({"trace", path, "--task", task})["task"]["history"],
                {"state", "duration_ns"});
  }

  TempDir folder;
  std::string path = folder / "app.fscope";
  MadeUp app{{.trace = true}};
  WorkerId worker = app.worker("main");
};

TEST_F(Scheduling, AStallIsOneTurnAcrossDropsSplitByCause) {
  const TaskId hog = app.task("hog");
  turn(hog, {"handle", "parse"}, 10);
  app.drop(worker, DropReason::kMissedTick, 5);
  turn(hog, {"handle", "read"}, 1,
       {.ticks = 30, .state = SampleState::kSleeping, .open = true, .same_turn = true});
  turn(hog, {"handle", "parse"}, 1, {.ticks = 7, .same_turn = true, .off_core = true});
  turn(app.task("sum"), {"add"}, 60);
  turn(app.task("victim"), {"add"}, 1, {.ticks = 40, .off_core = true});
  const Value found = json_of({"stalls", app.save(path)})["stalls"];
  EXPECT_THAT(rows(found, {"task", "worker", "cause", "duration_ns", "computing_ns", "blocked_ns",
                           "descheduled_ns", "stack"}),
              ElementsAre(R"(2 0 computing 60 60 0 0 ["add"])",
                          R"(1 0 blocked 52 10 30 7 ["read","handle"])",
                          R"(3 0 descheduled 40 0 0 40 ["add"])"));
  EXPECT_THAT(rows_under("52.0 ms from 0.000 s: task 1 hog on worker 0 main",
                         output_of({"stalls", path}), 0),
              ElementsAre("10.0 ms computing, 30.0 ms blocked in a system call, 7.00 ms "
                          "descheduled, 5.00 ms not sampled",
                          "read", "handle"));
  EXPECT_THAT(stalls({"--function", "parse"}), ElementsAre("hog 0 52"));
  EXPECT_THAT(stalls({"--from", "100ms", "--to", "101ms"}), ElementsAre("sum 52 60"));
}

TEST_F(Scheduling, RoundsThatGetTheirStackLateAreAPartOfTheStallAndOfTheChromeExport) {
  const TaskId hog = app.task("hog");
  turn(hog, {"parse"}, 30);
  const Round late = app.skip(worker, 1);
  turn(hog, {"parse"}, 10, {.same_turn = true});
  app.skip(worker, 2);
  turn(hog, {"parse"}, 10, {.same_turn = true});
  Sample sample{.cycles = app.cycles_at(52), .round = late, .worker = worker};
  sample.weight_ns = 3 * kMs;
  sample.task = hog;
  sample.stack = app.stack({"write"});
  sample.same_turn = true;
  app.writer().add(sample);
  turn(hog, {"parse"}, 30, {.same_turn = true});
  EXPECT_THAT(rows(json_of({"stalls", app.save(path)})["stalls"], {"duration_ns", "computing_ns"}),
              ElementsAre("83 83"));

  // In this format a sample lasts until the next one.
  const Value trace = Value::parse(output_of({"export", path, "--format", "chrome"}));
  std::map<std::string, int> own_us;
  for (const Value& event : trace["traceEvents"]) {
    if (event["name"] != "ProfileChunk") continue;
    const Value& data = event["args"]["data"];
    const Value& ids = data["cpuProfile"]["samples"];
    for (std::size_t i = 0; i + 1 < ids.size(); ++i) {
      const Value& node = data["cpuProfile"]["nodes"][ids[i].get<std::size_t>() - 1];
      own_us[node["callFrame"]["functionName"]] += data["timeDeltas"][i + 1].get<int>();
    }
  }
  EXPECT_THAT(own_us, ElementsAre(testing::Pair("parse", 80000), testing::Pair("write", 3000)));
}

TEST_F(Scheduling, WeightFromEarlierTurnsDoesNotDecideTheCauseOfAStall) {
  const TaskId task = app.task("reader");
  Sample heavy;
  heavy.weight_ns = 20 * kMs;
  turn(task, {"parse"}, 1, heavy);
  turn(task, {"read"}, 1,
       {.ticks = 30, .state = SampleState::kSleeping, .open = true, .same_turn = true});
  EXPECT_THAT(rows(json_of({"stalls", app.save(path)})["stalls"], {"computing_ns", "blocked_ns"}),
              ElementsAre("1 30"));
}

TEST_F(Scheduling, ATaskThatYieldsInTimeIsNoStall) {
  const TaskId task = app.task("polite");
  for (const int samples : {25, 25, 1, 26}) turn(task, {"work"}, samples);
  app.save(path);
  EXPECT_THAT(stalls(), ElementsAre("polite 51 26"));
  EXPECT_THAT(stalls({"--threshold", "0"}),
              ElementsAre("polite 51 26", "polite 0 25", "polite 25 25"));
  EXPECT_THAT(output_of({"stalls", path, "--threshold", "1ms"}), HasSubstr("higher --rate"));
  expect_refusal({"stalls", path, "--threshold", "soon"}, 2, "'soon' is not a time");
}

TEST_F(Scheduling, OfIdlersThreadsAndLoopsOnlyACallbackStalls) {
  const TaskId thread = app.own_stack(worker);
  const TaskId fiber = app.task("dispatcher");
  turn(fiber, {"wait_for_work"}, 30, {.idle = true});
  turn(fiber, {"boost::fibers::scheduler::dispatch()", "pthread_cond_wait"}, 30);
  turn(fiber, {"boost::fibers::algo::round_robin::suspend_until(time_point const&)"}, 30);
  turn(fiber, {"boost::fibers::algo::work_stealing::pick_next()"}, 30);
  turn(thread, {"main", "compute"}, 30);
  turn(thread, {"compute"}, 30, {.end = StackEnd::kNoUnwindInfo});
  turn(thread, {"main", "uv_run", "epoll_pwait"}, 50);
  turn(thread, {"main", "uv_run", "on_read"}, 15);
  turn(thread, {"jitted"}, 5, {.end = StackEnd::kNoUnwindInfo, .same_turn = true});
  turn(thread, {"main", "uv_run", "on_read"}, 15, {.same_turn = true});
  turn(thread, {"main", "after_the_loop"}, 30, {.same_turn = true});
  app.save(path);
  EXPECT_THAT(stalls(), ElementsAre("main 230 35"));
}

TEST_F(Scheduling, AStackThatWasEnteredUnseenNeverStalls) {
  turn(app.task("unseen"), {"work"}, 60, {.unfollowed = true});
  turn({}, {"uv_run", "on_read"}, 60, {.end = StackEnd::kNoUnwindInfo, .unfollowed = true});
  turn(app.task("followed"), {"work"}, 30);
  app.save(path);
  EXPECT_THAT(stalls(), ElementsAre("followed 120 30"));
}

constexpr Sample kAsleep{.ticks = 40, .state = SampleState::kSleeping, .open = true};

TEST_F(Scheduling, AFiberThatWaitsForWorkIsNoStall) {
  for (const Frames& call : std::vector<Frames>{{"ppoll"},
                                                {"__GI___poll"},
                                                {"__GI___libc_select"},
                                                {"pselect", "pselect64_syscall"},
                                                {"uv_run", "epoll_pwait"},
                                                {"qemu_futex_wait", "syscall"},
                                                {"___pthread_cond_wait", "libc.so.6+0x85f16"},
                                                {"__new_sem_wait_slow64"},
                                                {"__io_uring_get_cqe"}}) {
    const TaskId idler = app.task(call.front());
    turn(idler, Frames{"idle"} + call, 1, kAsleep);
    // It is woken, and waits for a core.
    turn(idler, Frames{"idle"} + call, 1, {.ticks = 40, .same_turn = true, .off_core = true});
  }
  app.save(path);
  EXPECT_THAT(stalls(), ElementsAre());
}

TEST_F(Scheduling, AFiberThatBlocksOrComputesStillStalls) {
  turn(app.task("reads"), {"poll_sensors", "read"}, 1, kAsleep);
  turn(app.task("naps"), {"~select", "clock_nanosleep"}, 1, kAsleep);
  turn(app.task("locks"), {"___pthread_mutex_lock", "futex_wait"}, 1, kAsleep);
  const TaskId wakes = app.task("wakes");
  turn(wakes, {"work"}, 15);
  turn(wakes, {"work", "syscall"}, 1, {.same_turn = true});
  turn(wakes, {"work"}, 15, {.same_turn = true});
  turn(app.own_stack(worker), {"uv_run", "on_read", "pthread_cond_wait"}, 1, kAsleep);
  app.save(path);
  EXPECT_THAT(stalls(), ElementsAre("reads 0 40", "naps 40 40", "locks 80 40", "main 151 40",
                                    "wakes 120 31"));
}

TEST_F(Scheduling, AFiberInPollStallsAWorkerThatSaysWhenItIdles) {
  turn(app.task("careless"), {"handle", "poll"}, 1, kAsleep);
  turn(app.own_stack(worker), {"wait_for_work"}, 1, {.idle = true});
  worker = app.worker("silent");
  turn(app.task("idler"), {"idle", "poll"}, 1, kAsleep);
  app.save(path);
  EXPECT_THAT(stalls(), ElementsAre("careless 0 40"));
}

TEST_F(Scheduling, ALoopsTimeIsPollingOrCallbacks) {
  const TaskId thread = app.own_stack(worker);
  turn(thread, {"main", "set_up"}, 20);
  turn(thread, {"main", "uv_run", "epoll_pwait"}, 50);
  turn(thread, {}, 10, {.idle = true});
  turn(thread, {"main", "uv_run", "on_read"}, 15);
  turn(app.task("fiber"), {"work"}, 5);
  app.run(app.worker("pool"), app.task("job"), {"work"}, 10);
  const Value workers = json_of({"info", app.save(path)})["workers"];
  EXPECT_EQ(workers[0]["loop"],
            Value({{"polling_ns", 60 * kMs}, {"callback_ns", 15 * kMs}, {"utilisation", 0.25}}));
  EXPECT_FALSE(workers[1].contains("loop"));
  EXPECT_THAT(
      rows_under("worker tid", output_of({"info", path}), 0),
      ElementsAre(testing::EndsWith("60.0% 15.0% 25.0% main"), testing::EndsWith("- - - pool")));
}

TEST_F(Scheduling, ATraceAddsUpAndExplainsTheWorstDelay) {
  const Value trace = json_of({"trace", save_traced(path)});
  EXPECT_THAT(rows(trace["names"], {"name", "tasks", "lifetime_ns", "running_ns", "ready_ns",
                                    "parked_ns", "unknown_ns"}),
              ElementsAre("batch 2 20 7.25 3 2.75 7", "io (thread) 1 10 6.5 0 1 2.5",
                          "request 1 7 1.65 4.3 1.05 0", "loader 1 10 1 0 6.5 2.5",
                          "main (thread) 1 10 0 0 8.9 1.1"));
  EXPECT_THAT(rows(trace["slowest"], {"task", "worst_delay_ns"}),
              ElementsAre("1 4.25", "3 3", "2 null", "4 null"));
  EXPECT_THAT(
      rows(trace["task"]["history"], {"state", "duration_ns", "worker", "woken_by", "wait_reason"}),
      ElementsAre("parked 0.05 null null null", "ready 0.05 null 5 null", "running 0.9 0 null null",
                  "parked 1 null null disk", "ready 4.25 null 2 null", "running 0.75 0 null null"));
  const Value& delay = trace["task"]["worst_delay"];
  EXPECT_EQ(delay["woken_by"], 2);
  EXPECT_THAT(rows(delay["ran_meanwhile"], {"name", "tasks", "running_ns"}),
              ElementsAre("batch 2 4.25", "loader 1 0.5"));
  EXPECT_THAT(rows_under("While it stood ready for 4.25 ms from 0.003000 s, woken by task 2 loader",
                         output_of({"trace", path})),
              ElementsAre("4.25 ms 2 batch", "500 us 1 loader",
                          "Workers were idle for about 3.75 ms of it, in all."));
  EXPECT_THAT(lines_of(output_of({"trace", path, "--task", "3"})),
              Contains("0.005000 3.00 ms ready, after it yielded"));
  EXPECT_THAT(rows(json_of({"trace", path, "--tasks", "req*", "--from", "7ms"})["names"],
                   {"name", "lifetime_ns"}),
              ElementsAre("request 1"));
}

TEST_F(Scheduling, DelayPercentilesAreByNearestRank) {
  const TaskId task = app.task("job");
  for (std::uint64_t i = 1; i <= 150; ++i) {
    app.event(i * 1000, {{}, task, {}, {}, 0, kWake});
    app.event(i * 1000 + 151 - i, {{}, task, {}, worker});
    app.event(i * 1000 + 500, {{}, {}, task, worker});
  }
  EXPECT_EQ(json_of({"trace", app.save(path)})["names"][0]["delay_ns"],
            Value({{"p50", 75'000}, {"p90", 135'000}, {"p99", 149'000}, {"max", 150'000}}));
}

TEST_F(Scheduling, AGapMakesUnknownAllThatItsWorkerCouldHaveTouched) {
  const WorkerId intact = app.worker("intact");
  const TaskId here = app.task("here");
  const TaskId elsewhere = app.task("elsewhere");
  const TaskId queued = app.task("queued");
  app.event(0, {{}, here, {}, worker});
  app.event(0, {{}, elsewhere, {}, intact});
  app.event(1000, {{}, queued, here, worker, 0, kWake});
  app.event(2000, {{}, app.task("child"), here, worker, 0, kCreate});
  app.event(5000, {{}, {}, {}, worker, 0, kGap});
  app.event(6000, {{}, queued, here, worker});
  app.event(7000, {{}, {}, elsewhere, intact});
  app.event(10'000, {{}, queued, {}, worker, 0, kEnd});
  app.save(path);
  EXPECT_THAT(history("1"), ElementsAre("running 2", "unknown 4", "unknown 4"));
  EXPECT_THAT(history("2"), ElementsAre("running 7", "unknown 3"));
  EXPECT_THAT(history("3"), ElementsAre("unknown 1", "ready 1", "unknown 4", "running 4"));
  EXPECT_THAT(rows(json_of({"trace", path})["names"], {"delays"}), testing::Each("0"));
}

TEST_F(Scheduling, SpansLeaveNoHoleWhateverTheEvents) {
  std::mt19937 random(6);
  const auto any_task = [&] { return TaskId{random() % 300}; };
  for (std::uint64_t us = 0; us < 2000; ++us) {
    const auto kind = static_cast<TraceEvent::Kind>(random() % (us % 10 == 0 ? 5 : 2));
    app.event(
        us,
        {{}, any_task(), any_task(), WorkerId{static_cast<std::uint32_t>(random() % 3)}, 0, kind});
  }
  const Profile profile = read_profile_file(app.save(path));
  std::map<TaskId, std::uint64_t> ends;
  for_each_span(Selection(profile, {}), [&](const TaskSpan& span) {
    std::uint64_t& end = ends.try_emplace(span.task, span.begin_ns).first->second;
    ASSERT_EQ(span.begin_ns, end);
    ASSERT_LE(span.begin_ns, span.end_ns);
    end = span.end_ns;
  });
  EXPECT_GT(ends.size(), 290U);
}

TEST_F(Scheduling, ATraceSaysWhatItCannotTell) {
  const TaskId task = app.task("\x1b[2J");
  app.event(1000, {{}, task, {}, worker});
  app.event(2000, {{}, {}, task, worker});
  const std::string text = output_of({"trace", app.save(path)});
  EXPECT_THAT(text, HasSubstr("ready cannot be told from parked"));
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  expect_refusal({"trace", path, "--task", "9"}, 1, "nothing of task 9");
  expect_refusal({"trace", path, "--task", "main"}, 2, "not a task's id");
  expect_refusal({"trace", save_server(path)}, 1, "record --trace");

  save_traced(path, {.lost_events = 7});
  EXPECT_EQ(json_of({"info", path})["events"], Value({{"recorded", 12}, {"lost", 7}}));
  const Words lines = lines_of(output_of({"trace", path}));
  EXPECT_THAT(lines, Contains("trace: 12 events recorded, 7 lost"));
  EXPECT_THAT(lines, Not(Contains(HasSubstr("cannot be told"))));
}

TEST_F(Scheduling, ExportsHaveExactSlices) {
  save_traced(path);
  Value lines = Value::array();
  std::istringstream text(output_of({"export", path, "--format", "jsonl"}));
  for (std::string line; std::getline(text, line);) lines.push_back(Value::parse(line));
  EXPECT_THAT(rows(lines, {"kind", "task", "state", "time_ns", "duration_ns"}),
              Contains("span 1 running 7.25 0.75"));
  EXPECT_TRUE(std::is_sorted(lines.begin(), lines.end(), [](const Value& left, const Value& right) {
    return left["cycles"] < right["cycles"];
  }));
  EXPECT_THAT(rows(Value::parse(output_of({"export", path, "--format", "chrome"}))["traceEvents"],
                   {"name", "ts", "dur"}),
              Contains("task 1 request 1007250.0 750.0"));
}

TEST_F(Scheduling, OnlyCyclesOfParkedTasksAreDeadlocks) {
  for (const char* name : {"behind", "a", "b", "c", "woken", "free", "selfish"}) app.task(name);
  for (const auto& [task, holder] : {std::pair(1U, 3U), {2, 4}, {3, 2}, {4, 3}, {6, 5}, {7, 7}}) {
    wait(TaskId{task}, TaskId{holder});
  }
  wait(TaskId{5}, TaskId{6}, SampleState::kReady);
  const Value deadlocks = json_of({"tasks", app.save(path)})["deadlocks"];
  ASSERT_EQ(deadlocks.size(), 2U);
  EXPECT_THAT(rows(deadlocks[0], {"task", "task_name", "holder"}),
              ElementsAre("2 a 4", "4 c 3", "3 b 2"));
  EXPECT_THAT(rows(deadlocks[1], {"task", "wait_reason", "stack"}),
              ElementsAre(R"(7 mutex ["lock","transfer"])"));
  EXPECT_THAT(rows_under("Deadlock of 3 tasks", output_of({"tasks", path}), 0),
              Contains("task 2 a waits for mutex 0x70, held by task 4 c"));
}

// A search that began afresh from each task would take five billion steps.
TEST_F(Scheduling, FindsADeadlockAtTheEndOfAChainOf100000) {
  constexpr std::uint64_t kTasks = 100'000;
  for (std::uint64_t id = 1; id <= kTasks; ++id) {
    wait(app.task("link"), TaskId{id == kTasks ? id - 1 : id + 1});
  }
  const Value deadlocks = json_of({"tasks", app.save(path)})["deadlocks"];
  ASSERT_EQ(deadlocks.size(), 1U);
  EXPECT_THAT(rows(deadlocks[0], {"task"}), ElementsAre("99999", "100000"));
}

// As in glibc 2.41 without its debug file.
TEST_F(Scheduling, ACallKeepsItsNameAboveNamelessHelpersOfTheCLibrary) {
  const WorkerId other = app.worker("other");
  app.run(other, app.task("waker"), {"pthread_cond_wait", "libc.so.6+0x9a700"}, 10);
  app.sleep(other, app.task("idler"), {"idle_loop@3", "__poll", "libc.so.6+0x9a700"}, 10);
  app.save(path);
  const std::string report = output_of({"report", path});
  EXPECT_THAT(lines_of(report), Contains("100.0% waker in pthread_cond_wait"));
  EXPECT_THAT(report, Not(HasSubstr("Waiting")));
  EXPECT_THAT(output_of({"tasks", path, "--at=15ms"}), Not(HasSubstr("Blocking call")));
}

TEST_F(Scheduling, OriginsHoldersAndTracesSurviveCombining) {
  const TaskId acceptor = app.task("acceptor");
  const TaskId child = app.task("child", acceptor);
  app.writer().add_spawn_stack(child, app.stack({"accept_loop", "spawn"}));
  wait(child, acceptor);
  wait(app.task("child"), acceptor);
  app.save(path);
  EXPECT_THAT(
      rows_under("2 tasks parked on mutex", output_of({"tasks", path})),
      ElementsAre("waits for mutex 0x70, held by task 1 acceptor (all of them)", "lock", "transfer",
                  "made by task 1 acceptor in this call (1 of them)", "spawn", "accept_loop"));
  EXPECT_THAT(output_of({"export", path, "--format", "jsonl"}),
              HasSubstr(R"("parent":1,"wait_reason":"mutex","wait_object":112,"holder":1)"));

  const std::string traced = save_traced(folder / "traced.fscope", {.program = "/made/up/other"});
  EXPECT_THAT(rows(json_of({"tasks", traced, path, "--tasks", "child"})["groups"],
                   {"holder", "parent", "parent_name", "spawn_stack"}),
              ElementsAre(R"(7 7 acceptor ["spawn","accept_loop"])"));
  const Value task = json_of({"trace", path, traced})["task"];
  EXPECT_THAT(rows(task["history"], {"time_ns", "worker", "woken_by", "wait_reason"}),
              testing::IsSupersetOf({"2 null null disk", "3 null 5 null", "7.25 1 null null"}));
}

TEST_F(Scheduling, InfoGivesTheDeepestStackOfEachName) {
  app.writer().add(StackUse{app.task("flat"), 1024, 65536});
  app.writer().add(StackUse{app.task("deep"), 32768, 65536});
  app.writer().add(StackUse{app.task("deep"), 2048, 8192});
  EXPECT_THAT(
      rows(json_of({"info", app.save(path)})["stack_use"], {"name", "used_bytes", "size_bytes"}),
      ElementsAre("deep 32768 65536", "flat 1024 65536"));
  EXPECT_THAT(rows_under("deepest stack", output_of({"info", path}), 0),
              Contains("32.0 KiB 64.0 KiB 50.0% deep"));
}

}  // namespace
}  // namespace fiberscope::test
