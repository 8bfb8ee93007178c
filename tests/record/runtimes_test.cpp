// `fiberscope record` on real schedulers, with and without --all-tasks.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "support/checks.hpp"

namespace fiberscope::test {
namespace {

using testing::HasSubstr;

class Runtime : public BothModes {
 protected:
  void check_boost_fiber(const Words& program) {
    const auto [result, seen] = record_well({"--rate", "4000"}, program);
    expect_roots(seen);
    expect_tasks_keep_their_stacks(seen);
    const Seen computing = seen.through("spin_for");
    EXPECT_EQ(computing.task_count(), 2U) << seen.text();
    const double truth = std::stod(result.out);
    EXPECT_NEAR(computing.through("in_alpha").ticks() / computing.ticks(), truth,
                share_tolerance(truth, computing.effective_size()));
    const Seen waiting = seen.in(SampleState::kParked).through("in_gamma");
    EXPECT_EQ(waiting.through("wait_for_the_end").task_count(), all_tasks() ? 50U : 0U);
    workers_that_computed_.clear();
    for (const Sample& sample : computing) workers_that_computed_.insert(*sample.worker);
  }

  void check_simulation(const std::string& factory) {
    const Seen seen =
        record_well({}, {built("simulation"), "--cfg=contexts/factory:" + factory}).seen;
    expect_roots(seen);
    expect_tasks_keep_their_stacks(seen);
    EXPECT_GE(seen.through("in_alpha").through("spin_for").task_count(), 10U) << seen.text();
    EXPECT_EQ(seen.through("in_beta").task_count(), 1U);
    EXPECT_EQ(seen.in(SampleState::kParked).through("in_alpha").task_count(),
              all_tasks() ? 20U : 0U);
  }

  std::set<WorkerId> workers_that_computed_;
};

TEST_P(Runtime, BoostFiber) { check_boost_fiber({built("boost-fiber")}); }

TEST_P(Runtime, BoostFiberAcrossThreads) {
  check_boost_fiber({built("boost-fiber"), "share"});
  EXPECT_THAT(workers_that_computed_, testing::ElementsAre(WorkerId{0}, WorkerId{1}));
}

TEST_P(Runtime, StaticBoostWithTheWrappersLinked) {
  check_boost_fiber({built("boost-fiber-wrapped")});
}

TEST_P(Runtime, Coroutine2InsideAsioSpawn) {
  const auto [result, seen] = record_well({}, {built("boost-coroutines")});
  EXPECT_EQ(result.out, "5050\n");
  expect_roots(seen);
  expect_tasks_keep_their_stacks(seen);
  EXPECT_EQ(seen.through("burn_cpu").task_count(), 2U) << seen.text();
  EXPECT_EQ(seen.in(SampleState::kParked).through("in_gamma").task_count(), all_tasks() ? 1U : 0U);
}

TEST_P(Runtime, SimGridOnBoostContexts) { check_simulation("boost"); }

TEST_P(Runtime, SimGridOnUcontexts) { check_simulation("ucontext"); }

TEST_P(Runtime, TheExampleServer) {
  const auto [result, seen] = record_well({}, {built("example-server"), "--seconds", "1"});
  expect_roots(seen);
  const Seen computing = seen.through("count_primes");
  EXPECT_GT(computing.size(), 5U) << seen.text();
  EXPECT_EQ(computing.named("compute").size(), computing.size());
  EXPECT_EQ(computing.on(1).size(), 0U);
  EXPECT_EQ(seen.named("acceptor").in(SampleState::kParked).through("Socket::accept").task_count(),
            all_tasks() ? 1U : 0U);
}

FIBERSCOPE_IN_BOTH_MODES(Runtime);

TEST(Runtimes, UcontextsAreFoundByLinkingFromC) {
  const TempDir folder;
  const Result result = run({built("ucontext-session"), folder / "own.fscope"});
  ASSERT_EQ(result.out, "7\n") << result;
  const Seen seen = Seen::in_file(folder / "own.fscope");
  expect_roots(seen);
  EXPECT_EQ(seen.in(SampleState::kRunning).through("compute").task_count(), 1U) << seen.text();
  EXPECT_EQ(seen.in(SampleState::kParked).through("wait_for_ever").size(), 1U);
}

TEST(Runtimes, AWrappedAlgorithmAddsReadyTimesNamesAndPins) {
  for (const Words& algorithm : {Words{}, Words{"shared_work"}}) {
    const auto [result, seen] = record({"--all-tasks"}, Words{built("boost-profiled")} + algorithm);
    ASSERT_EQ(result.status, 0) << result;
    const Seen takers = seen.named("taker");
    EXPECT_EQ(takers.task_count(), 3U) << seen.text();
    EXPECT_NEAR(takers.in(SampleState::kReady).ticks() / takers.ticks(), 2.0 / 3,
                share_tolerance(2.0 / 3, takers.effective_size()));
    // Each is parked once it has ended, and for a moment in a yield, before the algorithm is told.
    EXPECT_LE(takers.in(SampleState::kParked).size(), 3 + takers.size() / 20);
    EXPECT_GT(seen.named("waiter").in(SampleState::kParked).ticks(), 200);

    const Seen idle = seen.named("dispatcher").where([](auto& sample) { return sample.idle; });
    ASSERT_GT(idle.ticks(), 30) << seen.text();
    EXPECT_EQ(seen.profile().task(idle.begin()->task).sticky_worker, WorkerId{0});
  }
}

TEST(Runtimes, AWatchedLoopNamesItsThreadsAndEndsTurnsAtEachPoll) {
  const TempDir folder;
  const Result result = run({built("uv-loop"), folder / "loop"}, {"UV_THREADPOOL_SIZE=3"});
  ASSERT_EQ(result.status, 0) << result;
  const Seen seen = Seen::in_file(folder / "loop");
  std::set<std::string> names;
  for (const auto& entry : seen.profile().workers) names.insert(entry.second.name);
  EXPECT_THAT(names, testing::ElementsAre("the-loop", "uv-pool-0", "uv-pool-1", "uv-pool-2"));
  EXPECT_GT(seen.through("work_in_the_pool").size(), 0U) << seen.text();

  const auto new_turns = [](const Seen& some) {
    return some.where([](auto& sample) { return !sample.same_turn; }).size();
  };
  // Its turn's first sample may come before the callback.
  EXPECT_LE(new_turns(seen.through("long_callback")), 1U);
  EXPECT_GT(seen.through("long_callback").size(), 2U);
  EXPECT_GT(new_turns(seen.through("short_callback")), seen.through("short_callback").size() / 2);
}

TEST(Runtimes, OneWorkerOfTheServerReadsAsTheContractSays) {
  const TempDir folder;
  const std::string file = folder / "server.fscope";
  const Result recorded = fiberscope(
      {"record", "-o", file, "--threads", "1", "--", built("example-server"), "--seconds", "1"});
  ASSERT_EQ(recorded.status, 0) << recorded;

  const auto info = nlohmann::json::parse(fiberscope({"info", file, "--json"}).out);
  std::uint64_t dropped = 0;
  for (const std::uint64_t count : info["samples"]["dropped"]) dropped += count;
  const std::uint64_t kept = info["samples"]["recorded"];
  EXPECT_EQ(info["samples"]["attempted"], kept + dropped);
  const std::string counts =
      fmt::format("{} attempted = {} recorded + {} dropped", kept + dropped, kept, dropped);
  EXPECT_THAT(recorded.err, HasSubstr(counts));
  for (const char* command : {"info", "report", "timeline"}) {
    EXPECT_THAT(fiberscope({command, file}).out, HasSubstr(counts));
  }

  std::istringstream lines(fiberscope({"export", file, "--format", "jsonl"}).out);
  std::uint64_t count = 0;
  std::uint64_t last_cycles = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    const auto sample = nlohmann::json::parse(line);
    EXPECT_EQ(sample["worker"], 1);
    EXPECT_EQ(sample["tid"], info["workers"][1]["tid"]);
    EXPECT_LE(std::exchange(last_cycles, sample["cycles"]), sample["cycles"]);
  }
  EXPECT_EQ(count, kept);
  EXPECT_GT(count, 20U);
}

TEST(LuaJit, CoroutinesAreTasksWithLuaFunctionsAndPhases) {
  const auto [result, seen] = record({"--all-tasks"}, {built("example-lua")});
  ASSERT_EQ(result.status, 0) << result;
  const Seen running = seen.in(SampleState::kRunning);
  for (const auto& [task, function] :
       {std::pair("primes", "count_primes"), std::pair("tables", "build_tables"),
        std::pair("loops", "compile_loops"), std::pair("native", "checksum")}) {
    const Seen own = running.named(task);
    EXPECT_EQ(own.through(function).size(), running.through(function).size()) << function;
    EXPECT_GT(own.through(function).ticks(), (own.ticks() - own.in_phase("gc").ticks()) / 2)
        << own.text();
    EXPECT_GT(seen.named(task).in(SampleState::kReady).size(), 0U) << task;
  }
  EXPECT_GT(running.named("tables").in_phase("gc").size(), 0U);
  EXPECT_GT(running.named("loops").in_phase("jit").size(), 0U);
  EXPECT_GT(running.in_phase("foreign").size(), 0U);
  EXPECT_EQ(running.in_phase("foreign").through("count_primes").size(), 0U);
}

TEST(Runtimes, AThreadOutsideTheSchedulerIsForeign) {
  const Seen seen = record({}, {built("hazard-host"), "thread_beside_a_worker"}).seen;
  EXPECT_GT(seen.through("in_alpha").sightings(), 10U) << seen.text();
  EXPECT_EQ(seen.through("in_alpha").in_phase("foreign").size(), 0U);
  EXPECT_GT(seen.through("in_beta").sightings(), 10U);
  EXPECT_EQ(seen.through("in_beta").in_phase("foreign").size(), seen.through("in_beta").size());
}

}  // namespace
}  // namespace fiberscope::test
