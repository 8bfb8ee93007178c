// What a recording did not see is said, and what it kept under an unknown task is shown.
#include "command.hpp"

namespace fiberscope::test {
namespace {

using testing::AllOf;

const SwitchRoutine kUnpatched{1,     "/made/up/app", 0x100, 8,
                               "hop", "swap",         "",    "--no-patch was given"};

class BlindSpots : public testing::Test {
 protected:
  // 40 ms on the thread's own stack, and then whatever `rest` adds.
  std::string save(MadeUpRun run, const std::function<void(MadeUp&)>& rest = {}) {
    run.trace = true;
    MadeUp app(run);
    app.run(app.worker("main"), app.own_stack(kWorker), {"main", "set_up"}, 40);
    if (rest) rest(app);
    return app.save(folder / std::to_string(run.pid));
  }
  static void run_unfollowed(MadeUp& app, TaskId task, const Frames& frames, int samples) {
    const Sample sample{.task = task,
                        .stack = app.stack(frames),
                        .worker = kWorker,
                        .end = task == TaskId{} ? StackEnd::kNoUnwindInfo : StackEnd::kRoot,
                        .same_turn = true,
                        .unfollowed = true};
    for (; samples > 0; --samples) app.add(sample);
  }
  // Then 30 ms on a stack that has an id, and 30 ms on one whose walk was cut.
  std::string save_unfollowed(MadeUpRun run, const std::vector<SwitchRoutine>& routines = {}) {
    return save(std::move(run), [&](MadeUp& app) {
      for (const SwitchRoutine& routine : routines) app.writer().add(routine);
      run_unfollowed(app, app.task(""), {"entry", "parse"}, 30);
      run_unfollowed(app, {}, {"jitted"}, 30);
    });
  }
  static Words warnings(const std::string& path) { return json_of({"info", path})["warnings"]; }

  static constexpr WorkerId kWorker{0};
  TempDir folder;
};

TEST_F(BlindSpots, EveryCommandSaysThem) {
  const std::string path = save_unfollowed({.run = 7}, {kUnpatched});
  const std::string said =
      "60.0% of the running time was in fibers whose switches were not seen, so their waits and "
      "stalls are missing: hop in app was not followed, because --no-patch was given. Record "
      "without --no-patch";
  for (const Words& command : std::vector<Words>{
           {"info"}, {"tasks"}, {"stalls"}, {"trace"}, {"markers"}, {"report", "--phases"}}) {
    EXPECT_THAT(lines_of(output_of(command + Words{path})), Contains(said)) << command[0];
    EXPECT_EQ(json_of(command + Words{path})["warnings"], Value::array({said})) << command[0];
  }
  for (const char* command : {"report", "timeline"}) {
    EXPECT_THAT(lines_of(output_of({command, path})), Contains(said)) << command;
  }
  const std::string seen = save_server(folder / "seen");
  EXPECT_THAT(lines_of(output_of({"diff", seen, path})), Contains("after: " + said));
  EXPECT_EQ(json_of({"diff", seen, path})["warnings"], Value::array({"after: " + said}));
  EXPECT_THAT(fiberscope({"export", path, "--format", "collapsed"}).err, HasSubstr(said));
  const std::string page = folder / "page.html";
  EXPECT_THAT(fiberscope({"view", path, "--no-open", "-o", page}).err, HasSubstr(said));
  EXPECT_EQ(json_of({"info", path})["samples"]["unfollowed_weight_ns"], 60 * kMs);
}

TEST_F(BlindSpots, ExportsCarryThemWhereTheFormatHasAPlace) {
  const std::string path = save_unfollowed({.run = 7}, {kUnpatched});
  const std::string said = warnings(path).at(0);
  const auto exported = [&](const char* format) {
    return Value::parse(output_of({"export", path, "--format", format}));
  };
  EXPECT_EQ(exported("chrome")["otherData"]["warnings"], Value::array({said}));
  EXPECT_EQ(exported("firefox")["meta"]["extra"][0]["entries"][0]["value"], said);
  const std::string pprof = folder / "profile.pb.gz";
  output_of({"export", path, "--format", "pprof", "-o", pprof});
  EXPECT_THAT(run({"gzip", "-dc", pprof}).out, HasSubstr(said));
}

TEST_F(BlindSpots, TheNextStepFitsTheCause) {
  const auto said = [&](MadeUpRun run, const std::vector<SwitchRoutine>& routines) {
    return warnings(save_unfollowed(std::move(run), routines)).at(0);
  };
  const auto refused = [](const std::string& reason) {
    SwitchRoutine routine = kUnpatched;
    routine.reason = reason;
    return routine;
  };
  EXPECT_THAT(said({}, {}), AllOf(HasSubstr("start the program with `fiberscope record`, or call"),
                                  Not(HasSubstr("--switch"))));
  EXPECT_THAT(said({.run = 7}, {}), AllOf(HasSubstr("not found"), HasSubstr("--switch FUNCTION")));
  EXPECT_THAT(said({.run = 7}, {refused("the system forbids writing to code (Permission denied)")}),
              HasSubstr("(Permission denied). Record on a system that allows that"));
  EXPECT_THAT(said({.run = 7}, {refused("it is too short")}),
              HasSubstr("because it is too short. If the program switches there, call the hooks"));
  EXPECT_THAT(said({.run = 7}, {{1, "/lib/libx.so", 0, 0, "", "", "", "it is gone"}}),
              HasSubstr("libx.so could not be searched, because it is gone"));
  // The first is in a module that never ran.
  EXPECT_THAT(
      said({.run = 7}, {{0, "/lib/libidle.so", 1, 1, "f", "swap", "", "odd"}, kUnpatched}),
      HasSubstr("hop in app was not followed, because --no-patch was given (`info` lists 1"));
}

TEST_F(BlindSpots, NoAllClearWhereSwitchesWentUnseen) {
  const std::string path = save_unfollowed({.run = 7});
  EXPECT_THAT(
      output_of({"stalls", path}),
      AllOf(HasSubstr("Cannot tell whether any turn took over 25.0 ms: switches went unseen"),
            Not(HasSubstr("No stalls"))));
  EXPECT_THAT(output_of({"stalls", path, "--threshold", "1s"}),
              HasSubstr("over 1.00 s: no switch was followed"));
  EXPECT_THAT(output_of({"tasks", path}), HasSubstr("Parked tasks may be missing"));
  for (const char* command : {"stalls", "tasks"})
    EXPECT_EQ(json_of({command, path})["complete"], false);
}

TEST_F(BlindSpots, NoAllClearWhereNoSwitchWasSeen) {
  const std::string path = save({.run = 7});
  EXPECT_THAT(warnings(path),
              ElementsAre(AllOf(HasSubstr("no fiber was seen"), HasSubstr("--switch FUNCTION"))));
  EXPECT_THAT(output_of({"stalls", path}), HasSubstr("25.0 ms: no switch was followed"));
  for (const char* command : {"stalls", "tasks"})
    EXPECT_EQ(json_of({command, path})["complete"], false);
  EXPECT_THAT(warnings(save({})), ElementsAre(HasSubstr("with `fiberscope record`")));
}

TEST_F(BlindSpots, ARefusedPatchIsNamedThoughNoFiberWasSampled) {
  const auto said = [&](const SwitchRoutine& routine) {
    return warnings(save({.run = 7}, [&](MadeUp& app) { app.writer().add(routine); }));
  };
  EXPECT_THAT(said(kUnpatched), ElementsAre(HasSubstr("given. Record without --no-patch")));
  EXPECT_THAT(said({1, "/lib/libidle.so", 1, 1, "f", "swap", "", "odd"}),
              ElementsAre(AllOf(HasSubstr("--switch FUNCTION"), Not(HasSubstr("libidle")))));
}

TEST_F(BlindSpots, NoAllClearWhereSamplesAreMissing) {
  const auto with_gap = [&](bool same_turn) {
    return save({}, [&](MadeUp& app) {
      const TaskId thread{1};
      app.run(kWorker, app.task(""), {"work"}, 5);
      app.run(kWorker, thread, {"main"}, 1);
      app.drop(kWorker, DropReason::kMissedTick, 30);
      app.add({.task = thread, .worker = kWorker, .same_turn = same_turn});
    });
  };
  std::string path = with_gap(false);
  EXPECT_THAT(output_of({"stalls", path}), HasSubstr(": a worker went unsampled for 30.0 ms"));
  EXPECT_EQ(json_of({"stalls", path})["unsampled_ns"], 30 * kMs);
  EXPECT_EQ(json_of({"stalls", path})["complete"], false);
  EXPECT_EQ(json_of({"stalls", path, "--threshold", "40ms"})["complete"], true);

  // The worker did not switch during this gap, so no turn can hide in it.
  path = with_gap(true);
  EXPECT_EQ(json_of({"stalls", path})["complete"], true);
  EXPECT_THAT(output_of({"stalls", path, "--threshold", "1ms"}), HasSubstr("the rate is too low"));

  path = save({.limit_bytes = 2048}, [](MadeUp& app) {
    const TaskId task = app.task("");
    app.run(kWorker, task, {"work"}, 5);
    app.writer().flush();
    app.run(kWorker, task, {"work"}, 1000);
  });
  EXPECT_THAT(output_of({"stalls", path}), HasSubstr("a part of the recording is lost"));
  EXPECT_EQ(json_of({"stalls", path})["complete"], false);
}

TEST_F(BlindSpots, AWaitThatWasTakenForIdlingIsOwnedUpTo) {
  const std::string path = save({}, [](MadeUp& app) {
    app.sleep(kWorker, app.task(""), {"handle", "poll"}, 40);
    app.sleep(kWorker, app.task(""), {"handle", "poll"}, 10);
  });
  EXPECT_THAT(output_of({"stalls", path}), HasSubstr("(40.0 ms) were taken for idling"));
  EXPECT_EQ(json_of({"stalls", path})["assumed_idle_ns"], 40 * kMs);
}

TEST_F(BlindSpots, ParkedTasksAreIncompleteIfAnyRecordingLacksThem) {
  const std::string whole = save_server(folder / "whole");
  const std::string running = save_server(folder / "running", {.pid = 101, .all_tasks = false});
  EXPECT_THAT(output_of({"tasks", whole, running}), HasSubstr("sampled in some recordings."));
  EXPECT_EQ(json_of({"tasks", whole, running})["complete"], false);
  EXPECT_EQ(json_of({"tasks", running})["complete"], false);
}

TEST_F(BlindSpots, AnAllClearWithEvidence) {
  std::string path = save({}, [](MadeUp& app) { app.run(kWorker, app.task(""), {"work"}, 5); });
  EXPECT_THAT(warnings(path), ElementsAre());
  EXPECT_THAT(output_of({"stalls", path}), HasSubstr("No stalls"));
  EXPECT_THAT(output_of({"tasks", path}), Not(HasSubstr("may be missing")));
  for (const char* command : {"stalls", "tasks"})
    EXPECT_EQ(json_of({command, path})["complete"], true);

  path = save({}, [](MadeUp& app) { app.run(kWorker, TaskId{1}, {"uv_run", "epoll_wait"}, 5); });
  EXPECT_THAT(output_of({"stalls", path}), HasSubstr("No stalls"));

  // Too little went unseen to hide a stall.
  path = save({}, [](MadeUp& app) {
    app.run(kWorker, app.task(""), {"work"}, 5);
    run_unfollowed(app, app.task(""), {"work"}, 5);
  });
  EXPECT_THAT(output_of({"stalls", path}), AllOf(HasSubstr("No stalls"), HasSubstr("10.0% of")));
}

TEST_F(BlindSpots, ARuntimeThatCopiesStacksHasNoParkedTasksListed) {
  const auto busy = [](MadeUp& app) { app.run(kWorker, app.task(""), {"work"}, 5); };
  const std::string path = save({.parked_unlisted = true}, busy);
  EXPECT_THAT(output_of({"tasks", path}), HasSubstr("copies their stacks"));
  EXPECT_EQ(json_of({"tasks", path})["complete"], false);
  EXPECT_EQ(json_of({"stalls", path})["complete"], true);
  EXPECT_THAT(output_of({"tasks", path, save({.pid = 101}, busy)}),
              HasSubstr("copies their stacks"));
}

TEST_F(BlindSpots, SeveralRecordingsKeepTheCause) {
  EXPECT_THAT(output_of({"report", save_unfollowed({.run = 7}), save({.pid = 101, .run = 7})}),
              AllOf(HasSubstr("42.9% of the running time"), HasSubstr("--switch FUNCTION")));
}

TEST_F(BlindSpots, StacksThatWereDroppedAsUnknownAreOwnedUpTo) {
  const std::string path =
      save({.run = 7}, [](MadeUp& app) { app.drop(kWorker, DropReason::kUnknownStack, 60); });
  EXPECT_THAT(warnings(path), ElementsAre(AllOf(HasSubstr("60.0% of the running time was dropped"),
                                                HasSubstr("record again"))));
  EXPECT_THAT(output_of({"stalls", path}), HasSubstr("switches went unseen"));
}

TEST_F(BlindSpots, TimeWithNoTaskIsKeptUnderAnUnknownOne) {
  const std::string path = save({}, [](MadeUp& app) {
    app.drop(kWorker, DropReason::kMissedTick, 30);
    run_unfollowed(app, {}, {"jitted"}, 30);
  });
  EXPECT_THAT(output_of({"report", path, "--by", "task"}),
              AllOf(HasSubstr("unknown task: 30.0 ms"), HasSubstr("no task: 30.0 ms")));
  EXPECT_THAT(output_of({"report", path, "--by", "name", "--tasks", "0"}),
              HasSubstr("(unknown task): 30.0 ms, 50.0%"));
  EXPECT_THAT(output_of({"timeline", path}), HasSubstr("(unknown task) running"));
  EXPECT_THAT(rows(json_of({"tasks", path})["groups"], {"longest_waiting_task", "names", "stack"}),
              ElementsAre(R"json(0 {"(unknown task)":1} ["jitted"])json"));
  EXPECT_THAT(output_of({"tasks", path}), HasSubstr("unknown task on worker 0"));

  const Words lines = rows(jsonl({path}), {"task", "unfollowed", "weight_ns"});
  EXPECT_EQ(std::ranges::count(lines, "0 true 1"), 30);
  EXPECT_EQ(std::ranges::count(lines, "1 null 1"), 40);
  const std::string plain = folder / "plain";
  MadeUp app;
  app.worker("main");
  run_unfollowed(app, {}, {"jitted"}, 30);
  app.save(plain);
  for (const char* format : {"speedscope", "firefox", "chrome"}) {
    EXPECT_THAT(output_of({"export", plain, "--format", format}),
                AllOf(HasSubstr("unknown task"), HasSubstr("jitted"), Not(HasSubstr("1844674"))))
        << format;
  }
  EXPECT_THAT(output_of({"export", path, "--format", "collapsed", "--by", "name"}),
              HasSubstr("unknown task"));
}

TEST_F(BlindSpots, AParkedTaskWhoseFramesAreInDoubtIsListedWithoutThem) {
  const std::string path = save({}, [](MadeUp& app) {
    app.add({.ticks = 40,
             .task = app.task("sharer"),
             .state = SampleState::kParked,
             .end = StackEnd::kNoContext,
             .open = true});
  });
  EXPECT_THAT(rows(json_of({"tasks", path})["groups"], {"state", "end", "stack"}),
              Contains("parked no_context []"));
  EXPECT_THAT(output_of({"report", path, "--states", "parked"}), HasSubstr("[cut: no_context]"));
}

}  // namespace
}  // namespace fiberscope::test
