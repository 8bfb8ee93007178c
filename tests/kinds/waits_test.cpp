// What the tasks of an unmodified Boost.Fiber program wait for, who holds it, and their deadlocks.
#include <thread>

#include "kinds.hpp"

namespace fiberscope::test {
namespace {

using namespace std::chrono_literals;
using testing::UnorderedElementsAre;

// Calls check(source) for each way in which the program can be looked at.
void look_in_every_way(const Words& program, const std::function<void(const Words&)>& check) {
  const auto check_as = [&](const char* way, const Words& source) {
    SCOPED_TRACE(way);
    check(source);
  };
  {
    const Subject plain(program);
    std::this_thread::sleep_for(50ms);
    check_as("from outside", {"--pid", plain.pid()});
    check_as("in a core", {plain.gcore()});
  }
  if (sanitized()) return;
  EndlessRun recorded(program, 700ms);
  if (program.back() != "threads") check_as("over the socket", {"--pid", recorded.pid()});
  check_as("in a recording", {recorded.end_with(SIGTERM)});
}

// "waiter: reason: the next one".
Words edges_of(const Json& tasks) {
  Words edges;
  for (const Json& cycle : tasks["deadlocks"]) {
    for (std::size_t index = 0; index < cycle.size(); ++index) {
      const Json& next = cycle[(index + 1) % cycle.size()];
      EXPECT_EQ(cycle[index].value("holder", next["task"]), next["task"]) << cycle;
      edges.push_back(cycle[index]["task_name"].get<std::string>() + ": " +
                      cycle[index]["wait_reason"].get<std::string>() + ": " +
                      next["task_name"].get<std::string>());
    }
  }
  return edges;
}

class Locks : public testing::TestWithParam<const char*> {
 protected:
  static Words program(const char* scenario) {
    return {built(std::string("kinds-locks") + GetParam()), scenario};
  }
};

TEST_P(Locks, EachKindOfWaitIsTold) {
  look_in_every_way(program("all"), [](const Words& source) {
    const Json tasks = listing(source);
    std::map<std::string, Json> by_kind;
    for (const Json& group : tasks["groups"]) {
      // Unoptimised, the profiler has frames of its own, which can split a group.
      const auto [first, is_new] = by_kind.emplace(group["names"].begin().key(), group);
      if (!is_new && first->second["holder"] == group.value("holder", Json()))
        first->second["count"] = first->second["count"].get<int>() + group["count"].get<int>();
    }
    for (const auto& [kind, reason] : {std::pair("bystander", "mutex"),
                                       {"await_condition", "condition variable"},
                                       {"receive", "channel"},
                                       {"await_future", "future"},
                                       {"join_sleeper", "join"},
                                       {"hold_and_sleep", "sleep"}}) {
      EXPECT_EQ(by_kind[kind]["wait_reason"], reason) << kind << tasks;
      EXPECT_EQ(by_kind[kind]["wait_object"] != 0, reason != std::string("sleep")) << kind;
    }
    EXPECT_EQ(by_kind["bystander"]["count"], 100);
    const Json holder = by_kind["hold_and_sleep"]["longest_waiting_task"];
    EXPECT_EQ(by_kind["bystander"]["holder"], holder);
    EXPECT_EQ(by_kind["join_sleeper"]["holder"], holder);
    EXPECT_FALSE(by_kind["await_condition"].contains("holder"));
    EXPECT_THAT(fiberscope(Words{"tasks"} + source).out, HasSubstr("hold_and_sleep (all of them)"));
    EXPECT_EQ(edges_of(tasks), Words{});
  });
}

TEST_P(Locks, ARingOfThreeMutexesIsADeadlockWithEachTasksLine) {
  look_in_every_way(program("ring"), [](const Words& source) {
    EXPECT_THAT(edges_of(listing(source)),
                UnorderedElementsAre("deposit: mutex: withdraw", "withdraw: mutex: audit",
                                     "audit: mutex: deposit"));
    const std::string screen = first_screen(fiberscope(Words{"tasks"} + source).out);
    for (const char* task : {"deposit", "withdraw", "audit"})
      EXPECT_THAT(screen, HasSubstr(line_of("locks.cpp", task)));
  });
}

TEST_P(Locks, AParkedTaskWithAPthreadMutexDeadlocksItsWorker) {
  look_in_every_way(program("pthread"), [](const Words& source) {
    EXPECT_THAT(edges_of(listing(source)),
                UnorderedElementsAre("read_table: pthread mutex: flush_table",
                                     "flush_table: its worker: read_table"));
    const std::string screen = first_screen(fiberscope(Words{"tasks"} + source).out);
    for (const char* task : {"read_table", "flush_table"})
      EXPECT_THAT(screen, HasSubstr(line_of("locks.cpp", task)));
  });
}

INSTANTIATE_TEST_SUITE_P(Boost, Locks, testing::Values("", "-static", "-debug"));

TEST(Deadlock, HasTheAddressesThatTheProgramPrints) {
  Process process({built("kinds-locks"), "ring"});
  std::istringstream printed(process.await_output("ready"));
  std::array<std::uint64_t, 3> mutexes{};
  printed >> std::hex >> mutexes[0] >> mutexes[1] >> mutexes[2];
  std::map<std::string, std::uint64_t> seen;
  const Json tasks = listing({"--pid", std::to_string(process.pid())});
  for (const Json& member : tasks["deadlocks"].at(0))
    seen[member["task_name"]] = member["wait_object"];
  EXPECT_EQ(seen, (std::map<std::string, std::uint64_t>{
                      {"audit", mutexes[0]}, {"deposit", mutexes[1]}, {"withdraw", mutexes[2]}}));
}

TEST(Deadlock, IsNeitherChangedByAFilterNorLostAmongOtherRecordings) {
  if (sanitized()) GTEST_SKIP() << "the sanitized library cannot enter a program that is not";
  const Recording later({"--all-tasks"}, {built("kinds-requests"), "healthy"});
  look_in_every_way({built("kinds-locks"), "pthread"}, [&](const Words& source) {
    EXPECT_EQ(edges_of(listing(source + Words{"--states", "sleeping"})), Words{});
    if (!source.front().ends_with("/a")) return;
    EXPECT_THAT(fiberscope(Words{"report", "--from=0.4", "--to=0.42"} + source).out,
                HasSubstr("Deadlock of 2 tasks"));
  });
  EndlessRun ring({built("kinds-locks"), "ring"}, 700ms);
  const std::string path = ring.end_with(SIGTERM);
  const Recording last({"--all-tasks"}, {built("kinds-requests"), "healthy"});
  const std::string merged = fiberscope({"report", later.path, path, last.path}).out;
  EXPECT_THAT(merged, HasSubstr("Deadlock of 3 tasks"));
  EXPECT_THAT(merged, testing::Not(HasSubstr("Slow kind")));
}

TEST(Deadlock, MayPassThroughAJoinTheMainFiberOrThreads) {
  look_in_every_way({built("kinds-locks"), "join"}, [](const Words& source) {
    EXPECT_THAT(edges_of(listing(source)), UnorderedElementsAre("hold_and_join: join: bystander",
                                                                "bystander: mutex: hold_and_join"));
  });
  look_in_every_way({built("kinds-locks"), "main"}, [](const Words& source) {
    EXPECT_THAT(edges_of(listing(source)),
                UnorderedElementsAre("deposit: mutex: kinds-locks", "kinds-locks: mutex: deposit"));
  });
  look_in_every_way({built("kinds-locks"), "threads"}, [](const Words& source) {
    EXPECT_THAT(edges_of(listing(source)),
                testing::ElementsAre(HasSubstr("pthread mutex"), HasSubstr("pthread mutex")));
  });
}

TEST(Deadlock, IsNotReportedWhereATimeoutOrAnotherWorkerCanEndIt) {
  for (const auto& [scenario, reason] :
       {std::pair("timed", "mutex with a timeout"), {"stealing", "pthread mutex"}}) {
    const std::string wanted = reason;
    look_in_every_way({built("kinds-locks"), scenario}, [&](const Words& source) {
      const Json tasks = listing(source);
      EXPECT_THAT(tasks["groups"].dump(), HasSubstr(wanted));
      EXPECT_EQ(edges_of(tasks), Words{});
    });
  }
}

// Each waiter's holder soon waits for the other mutex, which that waiter may have by then.
TEST(Deadlock, IsNotMadeOfHoldersThatHaveMovedOn) {
  const Subject plain({built("kinds-locks"), "handover"});
  for (int look = 0; look < 8; ++look)
    EXPECT_EQ(edges_of(listing({"--pid", plain.pid()})), Words{});
  if (sanitized()) return;
  EndlessRun recorded({built("kinds-locks"), "handover"}, 2200ms);
  const std::string path = recorded.end_with(SIGTERM);
  int with_holder = 0;
  for (int ms = 100; ms < 2000; ms += 25) {
    const Json tasks = listing({path, "--at", std::to_string(ms) + "ms"});
    EXPECT_EQ(edges_of(tasks), Words{}) << ms;
    with_holder += tasks["groups"].dump().find("\"holder\"") != std::string::npos ? 1 : 0;
  }
  EXPECT_GT(with_holder, 5);
}

}  // namespace
}  // namespace fiberscope::test
