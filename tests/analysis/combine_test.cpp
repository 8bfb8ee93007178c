// Several recordings as one, diff, and what the exports' real consumers do not check.
#include <random>

#include "analysis/comparison.hpp"
#include "command.hpp"

namespace fiberscope::test {
namespace {

class Several : public Reading {
 protected:
  // Its one function is at the address that the server's first has.
  std::string save_other(std::uint64_t later_ns) {
    MadeUp app({.pid = 7,
                .period_ns = 10 * kMs,
                .start_unix_ns = MadeUpRun().start_unix_ns + later_ns,
                .program = "/made/up/other"});
    const TaskId task = app.task("job");
    app.run(app.worker("solo"), task, {"compress"}, 10);
    app.park(app.task("idler"), {"compress"}, 0, 10, "disk");
    return app.save(folder / "other.fscope");
  }
};

TEST_F(Several, AddUpAndKeepTheirOwnNames) {
  const std::string text = report({save_other(0), "--by", "process,state", "--flat"});
  EXPECT_THAT(text, HasSubstr("process 100 app: 440 ms"));
  EXPECT_EQ(rows_under("process 7 other / running", text), Words{"100.0% 100.0% 100 ms compress"});
  EXPECT_THAT(text, HasSubstr("165 attempted = 155 recorded + 10 dropped"));
  EXPECT_EQ(rows_under("pid start", text, 0),
            (Words{"100 0 100 ms 0 1 /made/up/app", "7 0 100 ms 2 6 /made/up/other"}));
}

TEST_F(Several, KeepWorkersTasksAndWaitsApart) {
  std::uint64_t time_ns = 0;
  std::set<std::string> owners;
  for (const Value& sample : jsonl({server, save_other(0)})) {
    EXPECT_GE(sample["time_ns"], std::exchange(time_ns, sample["time_ns"]));
    owners.insert(Value{sample["pid"], sample["worker"], sample["task"], sample["task_name"],
                        sample.value("wait_reason", "")}
                      .dump());
  }
  EXPECT_EQ(owners, (std::set<std::string>{R"([100,0,1,"request",""])", R"([100,1,2,"indexer",""])",
                                           R"([100,null,3,"reader","channel"])",
                                           R"([100,null,4,"reader","channel"])",
                                           R"([100,null,5,"timer",""])", R"([7,2,6,"job",""])",
                                           R"([7,null,7,"idler","disk"])"}));
}

TEST_F(Several, KeepTheirOverlapAndLoseTheirGaps) {
  const auto start_of_other = [&](std::uint64_t later_ns) {
    return jsonl({save_other(later_ns), server, "--tasks", "job"}).at(0)["time_ns"];
  };
  EXPECT_EQ(start_of_other(30 * kMs), 30 * kMs);
  EXPECT_EQ(start_of_other(86'400'000 * kMs), 100 * kMs);
}

TEST_F(Several, AtDifferentRatesAreCutToOneTimeRange) {
  const std::string text =
      report({save_other(50 * kMs), "--from", "45ms", "--to", "75ms", "--by", "name"});
  EXPECT_THAT(text, HasSubstr("request: 30.0 ms"));
  EXPECT_THAT(text, HasSubstr("job: 25.0 ms"));
  EXPECT_THAT(text, HasSubstr("idler: 25.0 ms"));
}

TEST_F(Several, OfOneProgramShareTheirStacks) {
  const std::string twin = save_server(folder / "twin", {.pid = 101});
  EXPECT_THAT(output_of({"tasks", server, twin}), HasSubstr("4 tasks parked on channel"));
  EXPECT_EQ(rows_under("running", report({twin, "--flat"})).at(0),
            "40.0% 40.0% 120 ms hash app.cpp:30");
}

TEST_F(Several, SayWhichOfThemIsDamaged) {
  const std::string other = save_other(0);
  write_file(other, read_file(other) + "torn");
  EXPECT_THAT(report({other}), HasSubstr(other + ": the file is damaged"));
}

TEST_F(Several, AreNotCountedTwiceOrOverwritten) {
  expect_refusal({"report", server, folder / "./server.fscope"}, 1, "are one file");
  const std::string other = save_other(0);
  const std::string bytes = read_file(other);
  expect_refusal({"export", server, other, "--format", "chrome", "-o", other}, 1,
                 "is the recording");
  EXPECT_EQ(read_file(other), bytes);
}

TEST_F(Several, GetALineOfInfoEach) {
  const Words lines = lines_of(output_of({"info", "--json", server, save_other(0)}));
  ASSERT_EQ(lines.size(), 2);
  const Value first = Value::parse(lines[0]);
  EXPECT_EQ(first["duration_ns"], 100 * kMs);
  EXPECT_EQ(first["samples"]["recorded"], 144);
  EXPECT_EQ(first["samples"]["dropped"]["missed_tick"], 10);
  EXPECT_EQ(Value::parse(lines[1])["requested_hz"], 100);
}

class Diff : public Reading {
 protected:
  using Mix = std::vector<std::pair<std::string, std::uint64_t>>;

  // Each function runs under main, in a task of its own name.
  std::string save(const std::string& name, const Mix& mix, std::uint64_t period_ns = kMs,
                   std::uint64_t dropped = 0) {
    MadeUp app({.period_ns = period_ns});
    const WorkerId worker = app.worker("");
    for (const auto& [function, samples] : mix) {
      app.run(worker, app.task(function + "-task"), {"main", function}, samples);
    }
    if (dropped != 0) app.drop(worker, DropReason::kMissedTick, dropped);
    return app.save(folder / name);
  }

  static Words verdicts(const Words& arguments, const char* table = "self") {
    const Value diff = Value::parse(output_of(Words{"diff", "--json"} + arguments));
    Words rows;
    for (const Value& row : diff[table]) {
      rows.push_back(row["name"].get<std::string>() + " " + row["verdict"].get<std::string>());
    }
    return rows;
  }
};

TEST_F(Diff, FindsWhatGrewAndShrankAndLeavesTheRest) {
  const Words files = {save("a", {{"f", 1000}, {"g", 1000}, {"h", 600}, {"old", 90}}),
                       save("b", {{"f", 2000}, {"g", 1030}, {"h", 200}, {"new", 100}})};
  EXPECT_EQ(verdicts(files), (Words{"f grew", "h shrank", "new grew", "old shrank", "g noise"}));
  EXPECT_THAT(verdicts(files, "task_names"), Contains("f-task grew"));
  EXPECT_THAT(verdicts(files, "total"), Contains("main scaled"));
  const std::string text = output_of(Words{"diff"} + files);
  EXPECT_THAT(rows_under("before after change noise function, self", text, 0).at(0),
              HasSubstr("grew 1.00 s 2.00 s +1.00 s +100%"));
  EXPECT_THAT(text, HasSubstr("12 findings"));
}

TEST_F(Diff, ASlowerMachineIsNoFinding) {
  const Words files = {save("a", {{"f", 2000}, {"g", 1000}}),
                       save("b", {{"f", 3000}, {"g", 1500}})};
  EXPECT_EQ(verdicts(files), (Words{"f scaled", "g scaled"}));
  EXPECT_THAT(output_of(Words{"diff"} + files), HasSubstr("No finding: the total changed"));
}

TEST_F(Diff, AnotherRateOrMoreDropsIsNoChange) {
  const std::string before = save("a", {{"f", 2000}, {"g", 1000}, {"rare", 30}});
  const Words same = {"f noise", "g noise", "rare noise"};
  for (const std::string& after : {save("b", {{"f", 200}, {"g", 100}}, 10 * kMs),
                                   save("c", {{"f", 1000}, {"g", 500}, {"rare", 15}}, kMs, 1515)}) {
    EXPECT_THAT(verdicts({before, after}), testing::UnorderedElementsAreArray(same));
  }
}

TEST_F(Diff, OneLongSampleIsOneDraw) {
  const std::string before = save("a", {{"f", 1000}, {"g", 100}});
  MadeUp app;
  const WorkerId worker = app.worker("");
  app.run(worker, {}, {"main", "f"}, 1000);
  app.run(worker, {}, {"main", "g"}, 100);
  app.add({.ticks = 300, .stack = app.stack({"main", "g"}), .worker = worker});
  EXPECT_EQ(verdicts({before, app.save(folder / "b")}), (Words{"g noise", "f noise"}));
}

TEST_F(Diff, WaitingForACoreIsNoFinding) {
  const std::string before = save("a", {{"f", 1000}, {"pthread_cond_signal", 10}});
  const auto save_delayed = [&](std::uint64_t cpu_ms, std::uint64_t ticks) {
    MadeUp app;
    const WorkerId worker = app.worker("", cpu_ms * kMs);
    app.run(worker, {}, {"main", "f"}, 1000);
    for (std::uint64_t i = 0; i < 600 / ticks; ++i) {
      app.add(
          {.ticks = ticks, .stack = app.stack({"main", "pthread_cond_signal"}), .worker = worker});
    }
    return app.save(folder / "b");
  };
  for (const std::uint64_t ticks : {1U, 6U}) {
    EXPECT_EQ(verdicts({before, save_delayed(1600, ticks)}).at(0), "pthread_cond_signal grew");
    EXPECT_EQ(verdicts({before, save_delayed(1010, ticks)}).at(0), "pthread_cond_signal noise");
  }
  EXPECT_THAT(output_of({"diff", before, save_delayed(1010, 6)}), HasSubstr(" 100 ms "));
  EXPECT_THAT(output_of({"diff", before, save_delayed(1010, 1)}),
              HasSubstr("the machine was busy"));
}

TEST_F(Diff, ASmallChangeCountsOnlyIfAskedFor) {
  const Words files = {save("a", {{"f", 40000}, {"g", 40000}}),
                       save("b", {{"f", 43000}, {"g", 40000}})};
  EXPECT_EQ(verdicts(files).at(0), "f noise");
  EXPECT_EQ(verdicts(files + Words{"--min-change", "2"}).at(0), "f grew");
}

TEST_F(Diff, WaitsAreComparedOnRequest) {
  const auto save_waits = [&](const std::string& name, Round lock) {
    MadeUp app;
    app.run(app.worker(""), {}, {"work"}, 100);
    app.park(app.task(""), {"receive"}, 0, 1000);
    app.park(app.task(""), {"lock"}, 0, lock);
    return app.save(folder / name);
  };
  const Words files = {save_waits("a", 100), save_waits("b", 900)};
  EXPECT_EQ(verdicts(files), Words{"work noise"});
  EXPECT_EQ(verdicts(files + Words{"--states", "parked"}), (Words{"lock grew", "receive noise"}));
}

// The seed is fixed, and 20 comparisons would give a false alarm for one seed in fifty.
TEST_F(Diff, ChanceAloneGivesNoFinding) {
  std::mt19937 random(1);
  const auto draw = [&] {
    Mix mix;
    for (unsigned i = 1; i <= 100; ++i) {
      mix.emplace_back("f" + std::to_string(i),
                       std::poisson_distribution<unsigned>(300.0 / i)(random));
    }
    return read_profile_file(save("drawn", mix));
  };
  for (int pair = 0; pair < 20; ++pair) {
    const Profile before = draw();
    const Profile after = draw();
    EXPECT_EQ(compare({before, {}}, {after, {}}, {}).finding_count(), 0);
  }
}

using Export = Reading;

TEST_F(Export, JsonlHasTheFieldsOfTheContract) {
  EXPECT_EQ(jsonl({server, "--function", "lookup"}).at(0), Value::parse(R"json({
    "kind": "sample", "cycles": 120005000, "time_ns": 40000000, "round": 40, "pid": 100,
    "worker": 0, "tid": 100, "task": 1, "task_ptr": 4096, "task_name": "request",
    "state": "running", "weight_ns": 1000000, "ticks": 1, "phase": null, "zones": [], "labels": {},
    "stack": ["hash(int)", "lookup(int)", "serve()"], "end": "root"})json"));
  const Value timer = jsonl({server, "--tasks", "timer", "--readable"}).at(0);
  EXPECT_EQ((Value{timer["worker"], timer["tid"], timer["weight_ns"], timer["stack"]}).dump(),
            R"([null,null,40000000,["tick"]])");
}

TEST_F(Export, JsonlWithDropsAccountsForEveryAttempt) {
  MadeUp app({.limit_bytes = 4096});
  const WorkerId worker = app.worker("");
  app.drop(worker, DropReason::kMidSwitch, 5);
  app.run(worker, {}, {"work"}, 2000);
  int attempts = 0;
  for (const Value& line : jsonl({app.save(server), "--drops"})) attempts += line.value("count", 1);
  EXPECT_EQ(attempts, 2005);
}

TEST_F(Export, CollapsedKeepsNamesOutOfItsSyntax) {
  EXPECT_EQ(lines_of(output_of({"export", save_awkward_names(server), "--format", "collapsed",
                                "--function", "step", "--by", "state"})),
            Words{"[running];a:b\\x0ac\\x1b]0:title\\x07;[step 12] 10"});
}

TEST_F(Export, CollapsedLosesNothingToRounding) {
  MadeUp app;
  for (const char* function : {"a", "b", "c", "d"}) {
    app.add({.weight_ns = 3 * kMs / 2, .stack = app.stack({function})});
  }
  EXPECT_EQ(output_of({"export", app.save(server), "--format", "collapsed"}),
            "a 1\nb 2\nc 1\nd 2\n");
}

TEST_F(Export, TasksBeyondALimitAreGatheredOrToldOf) {
  MadeUp app;
  for (int i = 0; i < 250; ++i) app.park(app.task(std::to_string(i)), {"wait"}, 0, 2);
  app.save(server);
  const Value profiles =
      Value::parse(output_of({"export", server, "--format", "speedscope"}))["profiles"];
  EXPECT_EQ(profiles.size(), 33);
  EXPECT_EQ(profiles.back()["endValue"], (250 - 32) * 2 * kMs);
  EXPECT_THAT(fiberscope({"export", server, "--format", "chrome"}).err,
              HasSubstr("100 ms of the others' is left out"));
}

TEST_F(Export, JsonFormatsAreValidWithAwkwardNamesOrNoSamples) {
  for (const std::string& file : {save_awkward_names(server), MadeUp().save(folder / "empty")}) {
    for (const char* format : {"firefox", "speedscope", "chrome"}) {
      EXPECT_TRUE(Value::accept(output_of({"export", file, "--format", format}))) << format;
    }
  }
  EXPECT_EQ(jsonl({server}).at(0)["task_name"], "</script>\"\n\xef\xbf\xbd");
}

TEST_F(Export, AFailureLeavesTheOldFile) {
  write_file(folder / "out", "old");
  expect_refusal({"export", folder / "out", "--format", "pprof", "-o", server}, 1, "out: ");
  expect_refusal({"export", server, "--format", "svg", "-o", folder / "out"}, 2, "not one of");
  expect_refusal({"export", server, "--format", "pprof", "--by", "name"}, 2, "--by does nothing");
  expect_refusal({"export", server, "--format", "pprof", "-o", "/dev/full"}, 1, "No space left");
  EXPECT_EQ(read_file(folder / "out"), "old");
  EXPECT_THAT(report({}), HasSubstr("154 attempted"));
}

}  // namespace
}  // namespace fiberscope::test
