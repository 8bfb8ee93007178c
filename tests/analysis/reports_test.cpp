#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "analysis/text.hpp"
#include "command.hpp"

namespace fiberscope::test {
namespace {

using Report = Reading;

TEST_F(Report, TreeMergesByFunctionAndShowsDrops) {
  EXPECT_EQ(
      rows_under("running: 150 ms, 34.1% of all", report({})),
      (Words{
          "66.7% - 100 ms ├ serve app.cpp:4", "40.0% 13.3% 60.0 ms │ ├ lookup app.cpp:20 (inlined)",
          "26.7% 26.7% 40.0 ms │ │ hash app.cpp:30", "26.7% 26.7% 40.0 ms │ └ parse app.cpp:10",
          "26.7% - 40.0 ms ├ reindex app.cpp:40", "13.3% 13.3% 20.0 ms │ ├ hash app.cpp:30",
          "13.3% - 20.0 ms │ └ walk app.cpp:45", "13.3% - 20.0 ms │ walk app.cpp:45",
          "13.3% 13.3% 20.0 ms │ walk app.cpp:46", "6.7% 6.7% 10.0 ms └ [dropped: missed_tick]"}));
  EXPECT_THAT(report({}), HasSubstr("samples: 154 attempted = 144 recorded + 10 dropped"));
  EXPECT_EQ(
      rows_under("worker tid", report({}), 0),
      (Words{"0 100 100 ms 100.0% 100.0% - - main", "1 101 100 ms 40.0% 40.0% 50.0% 10.0% io-1"}));
}

TEST_F(Report, DepthShareAndRecursionPruneTheTree) {
  EXPECT_EQ(rows_under("running", report({"--depth", "1", "--min-share", "10"})),
            (Words{"66.7% - 100 ms ├ serve app.cpp:4", "26.7% - 40.0 ms └ reindex app.cpp:40"}));
  EXPECT_EQ(
      rows_under("running", report({"--fold-recursion", "--function", "walk"})),
      (Words{"100.0% - 20.0 ms reindex app.cpp:41", "100.0% 100.0% 20.0 ms walk app.cpp:46"}));
}

TEST_F(Report, FlatCountsARecursiveFunctionOnce) {
  const Words rows = rows_under("running", report({"--flat"}));
  EXPECT_EQ(rows.at(0), "40.0% 40.0% 60.0 ms hash app.cpp:30");
  EXPECT_THAT(rows, Contains("13.3% 13.3% 20.0 ms walk app.cpp:46"));
}

TEST_F(Report, BottomUpAndCallersLeadFromTheLeaf) {
  EXPECT_EQ(rows_under("running", report({"--bottom-up", "--min-share", "20"})),
            (Words{"40.0% 60.0 ms ├ hash app.cpp:30", "26.7% 40.0 ms │ lookup app.cpp:20 (inlined)",
                   "26.7% 40.0 ms │ serve app.cpp:4", "26.7% 40.0 ms └ parse app.cpp:10",
                   "26.7% 40.0 ms serve app.cpp:3"}));
  const std::string callers = report({"--callers", "lookup"});
  EXPECT_EQ(rows_under("running", callers),
            (Words{"40.0% 60.0 ms lookup app.cpp:20 (inlined)", "40.0% 60.0 ms serve app.cpp:4"}));
  EXPECT_THAT(callers, Not(HasSubstr("parked:")));
  EXPECT_EQ(rows_under("running", report({"--callers", "walk"})),
            (Words{"13.3% 20.0 ms walk app.cpp:45", "13.3% 20.0 ms reindex app.cpp:41"}));
}

TEST_F(Report, AWholeNameIsPreferredToAPieceOfOne) {
  MadeUp app;
  const WorkerId worker = app.worker("");
  app.run(worker, {}, {"a", "http::parse(int)"}, 1);
  app.run(worker, {}, {"b", "parse_header()"}, 1);
  server = app.save(server);
  EXPECT_THAT(report({"--callers", "parse"}), Not(HasSubstr("parse_header")));
  EXPECT_EQ(rows_under("running", report({"--callers", "pars"})).size(), 4);
}

TEST_F(Report, CrossSectionAccountsForAllTheTime) {
  EXPECT_EQ(
      rows_under("running", report({"--cross-section", "3"})),
      (Words{"26.7% 26.7% 40.0 ms hash app.cpp:30", "13.3% - 20.0 ms walk app.cpp:45",
             "6.7% 6.7% 10.0 ms [dropped: missed_tick]", "53.3% - 80.0 ms [shallower stacks]"}));
}

TEST_F(Report, LinesSplitAFunction) {
  const Words rows = rows_under("running", report({"--lines"}));
  EXPECT_THAT(rows, Contains("20.0% 20.0% 30.0 ms app.cpp:10 parse"));
  EXPECT_THAT(rows, Contains("6.7% 6.7% 10.0 ms app.cpp:12 parse"));
  EXPECT_THAT(rows, Contains("- 13.3% 0 app.cpp:45 walk"));
}

TEST_F(Report, SourceIsAnnotatedWhereverItIsFound) {
  EXPECT_EQ(rows_under("running", report({"--source", "parse"})),
            (Words{"26.7% 26.7% 40.0 ms parse", "cannot read /made/up/app.cpp (see --source-dir)",
                   "20.0% 20.0% 30.0 ms 10", "6.7% 6.7% 10.0 ms 12"}));
  std::string text = "\xef\xbb\xbf";
  for (int line = 1; line <= 13; ++line) text += "\tline" + std::to_string(line) + "\x1b\r\n";
  std::filesystem::create_directory(folder / "up");
  write_file(folder / "up/app.cpp", text);
  const Words flags = {"--source", "parse", "--source-dir", folder.path()};
  EXPECT_EQ(
      rows_under("running", report(flags), 3),
      (Words{"7 line7\\x1b", "8 line8\\x1b", "9 line9\\x1b", "20.0% 20.0% 30.0 ms 10 line10\\x1b",
             "11 line11\\x1b", "6.7% 6.7% 10.0 ms 12 line12\\x1b", "13 line13\\x1b"}));
  EXPECT_THAT(report(flags), Not(HasSubstr("newer")));
  save_server(server, {.start_unix_ns = 1});
  EXPECT_THAT(report(flags), HasSubstr("app.cpp is newer than the recording"));
}

TEST_F(Report, SourceThatIsAPipeIsNotOpened) {
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  save_server(server, {.source = folder / "pipe"});
  EXPECT_THAT(report({"--source", "parse"}), HasSubstr("cannot read"));
}

TEST_F(Report, GroupsNest) {
  const Words lines = lines_of(report({"--by", "thread,name,state"}));
  EXPECT_THAT(lines, Contains("worker 1 io-1: 100 ms, 22.7% of all"));
  EXPECT_THAT(lines, Contains("worker 1 io-1 / indexer / sleeping: 50.0 ms, 11.4% of all"));
  EXPECT_THAT(lines, Contains("no worker / reader / parked: 200 ms, 45.5% of all"));
  EXPECT_THAT(report({"--by", "task", "--groups", "3"}),
              HasSubstr("3 more groups not shown: 140 ms"));
  EXPECT_EQ(rows_under("task 2 indexer", report({"--by", "task", "--function", "hash"})).at(1),
            "100.0% 100.0% 20.0 ms hash app.cpp:30");
}

TEST_F(Report, FiltersKeepTheirPartOfTheTime) {
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "440 ms"},
      {{"--threads", "io-*"}, "100 ms"},
      {{"--tasks", "read*,1"}, "300 ms"},
      {{"--tasks", "0x5000"}, "40.0 ms"},
      {{"--states", "sleeping,parked"}, "290 ms"},
      {{"--from", "55ms", "--to", "0.07"}, "65.0 ms"},
      {{"--function", "look*p"}, "60.0 ms"},
      {{"--function", "(int)"}, "80.0 ms"},
      {{"--function", "hash", "--threads", "0"}, "40.0 ms"},
  };
  for (const auto& [flags, time] : cases) {
    EXPECT_THAT(lines_of(report(flags + Words{"--by", "none"})), Contains("all: " + time));
  }
  EXPECT_THAT(report({"--function", "const"}), HasSubstr("No sample passes"));
}

TEST_F(Report, AFullRecordingStillAddsUp) {
  MadeUp app({.limit_bytes = 4096});
  app.run(app.worker(""), {}, {"work"}, 2000);
  server = app.save(server);
  const std::string text = report({"--by", "none"});
  EXPECT_THAT(text, HasSubstr("all: 2.00 s"));
  EXPECT_THAT(text, HasSubstr("[dropped: buffer_full]"));
  EXPECT_THAT(text, HasSubstr("reached its size limit"));
}

TEST_F(Report, BadRequestsAreRefused) {
  const Words command = {"report", server};
  expect_refusal(command + Words{"--flat", "--lines"}, 2, "--flat and --lines are two views");
  expect_refusal(command + Words{"--cross-section", "0"}, 2, "roots are at depth 1");
  expect_refusal(command + Words{"--by", "colour"}, 2, "cannot group by 'colour'");
  expect_refusal(command + Words{"--states", "busy"}, 2, "unknown state 'busy'");
  expect_refusal(command + Words{"--tasks", "5-2"}, 2, "bad task list");
  expect_refusal(command + Words{"--from", "2", "--to", "1"}, 1, "ends before it begins");
  expect_refusal(command + Words{"--callers", "absent"}, 1, "no function in the samples matches");
  expect_refusal(command + Words{folder / "absent"}, 1, "absent: No such file");
  expect_refusal({"tasks", server, "--at", "5"}, 1, "the recording ends at 0.100 s");
  expect_refusal({"diff", server}, 2, "FILE");
}

TEST_F(Report, EveryCommandReadsARecordingWithoutSamples) {
  const std::string empty = MadeUp().save(folder / "empty");
  EXPECT_THAT(output_of({"report", empty, "--callers", "f"}), HasSubstr("has no samples"));
  EXPECT_THAT(output_of({"tasks", empty}), HasSubstr("0 tasks"));
  EXPECT_THAT(output_of({"timeline", empty}), HasSubstr("0 attempted"));
  EXPECT_THAT(output_of({"report", empty, server}), HasSubstr("154 attempted"));
  expect_refusal({"diff", server, empty}, 1, "the second recording has no samples");
}

TEST_F(Report, TimelineIsInCycleOrder) {
  EXPECT_EQ(rows_under("ms cycles",
                       output_of({"timeline", server, "--states", "running", "--from", "39ms",
                                  "--limit", "4", "--frames", "2"}),
                       0),
            (Words{"39.000 117005000 0 100 1 0x1000 request running 1.00 ms parse < serve",
                   "39.000 117005000 1 101 2 0x2000 indexer running 1.00 ms walk < walk",
                   "40.000 120005000 0 100 1 0x1000 request running 1.00 ms hash < lookup",
                   "40.000 120005000 1 101 - - running 10.0 ms [dropped: missed_tick]",
                   "and 59 later samples"}));
}

TEST_F(Report, TasksAreGroupedAtOneMoment) {
  const std::string text = output_of({"tasks", server, "--at", "30ms"});
  EXPECT_THAT(text, HasSubstr("5 tasks in 4 groups at 0.030 s"));
  EXPECT_EQ(rows_under("2 tasks parked on channel, the longest for 30.0 ms", text),
            (Words{"waits for channel 0x77 (all of them)", "receive app.cpp:55",
                   "read_loop app.cpp:50"}));
  EXPECT_EQ(rows_under("1 task parked for 10.0 ms", text), Words{"tick app.cpp:60"});
  EXPECT_THAT(output_of({"tasks", server}), Not(HasSubstr("timer")));
}

// Each task is parked in one round, and has the weight of that many.
void park_briefly(MadeUp& app, Round round, std::initializer_list<std::uint64_t> weights) {
  for (const std::uint64_t rounds : weights) {
    app.add({.round = round,
             .weight_ns = rounds * kMs,
             .task = app.task(""),
             .stack = app.stack({"wait"}),
             .state = SampleState::kParked,
             .open = true});
  }
}

TEST_F(Report, TasksAtAMomentThatALateListenerMissedAreThoseItLastSaw) {
  MadeUp app;
  park_briefly(app, 4, {1, 1, 1});
  app.add({.round = 5, .ticks = 5, .state = SampleState::kParked, .drop = DropReason::kMissedTick});
  park_briefly(app, 19, {10, 10});
  park_briefly(app, 25, {6, 6, 6, 6});
  app.park(app.task(""), {"wait"}, 40, 50);
  const std::string path = app.save(server);
  const auto seen_at = [&](const char* time) {
    const Value tasks = json_of({"tasks", path, "--at", time});
    EXPECT_EQ(tasks["unwalked"], 0) << time;
    return Value{tasks["time_ns"],
                 tasks["groups"].empty() ? Value(0) : tasks["groups"][0]["count"]};
  };
  EXPECT_EQ(seen_at("7ms"), (Value{4 * kMs, 3}));
  EXPECT_EQ(seen_at("15ms"), (Value{4 * kMs, 3}));
  EXPECT_EQ(seen_at("19ms"), (Value{19 * kMs, 2}));
  EXPECT_EQ(seen_at("20ms"), (Value{19 * kMs, 2}));
  EXPECT_EQ(seen_at("25ms"), (Value{25 * kMs, 4}));
  EXPECT_EQ(seen_at("30ms"), (Value{30 * kMs, 0}));
}

// On a busy machine, `tasks --pid` gets such a recording, with no other look.
TEST_F(Report, TasksBeforeTheListenersFirstLookAreThoseOfThatLook) {
  for (const Round looks : {1U, 2U}) {
    MadeUp app({.most_rounds_taken = looks});
    park_briefly(app, 2, {3, 3});
    const WorkerId woken = app.worker("woken");
    app.skip(woken, 2);
    app.drop(woken, DropReason::kMissedTick, 1);
    // A thread is accounted for from its start, which may lie before that look.
    const WorkerId young = app.worker("young");
    app.skip(young, 1);
    app.run(young, app.task(""), {"start"}, 1);
    const std::string path = app.save(server);
    for (const Words& moment : {Words{}, Words{"--at", "0"}}) {
      const Value tasks = json_of(Words{"tasks", path} + moment);
      EXPECT_EQ(tasks["time_ns"], 2 * kMs) << looks;
      ASSERT_FALSE(tasks["groups"].empty()) << looks;
      EXPECT_EQ(tasks["groups"].back()["count"], 2) << looks;
    }
  }
}

TEST_F(Report, OnlyTasksBeyondTheBudgetCountAsUnwalked) {
  MadeUp app;
  park_briefly(app, 0, {1, 5});
  park_briefly(app, 1, {7});
  park_briefly(app, 5, {4, 12});
  app.add({.weight_ns = 9 * kMs, .task = app.task(""), .worker = app.worker("main")});
  const std::string path = app.save(server);
  EXPECT_EQ(json_of({"tasks", path, "--at", "0"})["unwalked"], 4);
  EXPECT_EQ(json_of({"tasks", path, "--at", "1ms"})["unwalked"], 6);
  EXPECT_EQ(json_of({"tasks", path, "--at", "5ms"})["unwalked"], 2);
}

TEST_F(Report, TasksWhoseStacksReadTheSameAreOneGroup) {
  MadeUp app;
  app.park(app.task(""), {"loop@1", "wait@2"}, 0, 9);
  app.park(app.task(""), {"loop@1", "+wait@2"}, 0, 9);
  EXPECT_THAT(output_of({"tasks", app.save(server)}), HasSubstr("2 tasks in 1 group"));
}

class Terminal {
 public:
  explicit Terminal(unsigned short columns) {
    winsize size{.ws_row = 24, .ws_col = columns};
    EXPECT_EQ(openpty(&ours_, &theirs_, nullptr, nullptr, &size), 0);
  }
  ~Terminal() {
    close(ours_);
    close(theirs_);
  }

  // `streams` is ">" or "2>". A mark follows the command's own output.
  [[nodiscard]] Words around(const std::string& streams, const Words& arguments) const {
    const std::string name = ttyname(theirs_);
    return Words{"sh", "-c", "\"$@\" " + streams + name + "; echo THE-END >" + name, "sh",
                 built("fiberscope")} +
           arguments;
  }

  std::string read_until(const std::string& mark) {
    pollfd ready{ours_, POLLIN, 0};
    while (seen_.find(mark) == std::string::npos && poll(&ready, 1, 60'000) == 1) {
      std::string block(4096, 0);
      const ssize_t count = read(ours_, block.data(), block.size());
      if (count <= 0) break;
      seen_.append(block, 0, static_cast<std::size_t>(count));
    }
    EXPECT_THAT(seen_, HasSubstr(mark));
    return seen_.substr(0, seen_.find(mark));
  }

 private:
  int ours_ = -1;
  int theirs_ = -1;
  std::string seen_;
};

std::string on_terminal(const Words& arguments, const std::string& no_color) {
  Terminal terminal(80);
  Process process(terminal.around(">", arguments), {"TERM=xterm", "NO_COLOR=" + no_color});
  return terminal.read_until("THE-END");
}

TEST_F(Report, ColourIsOnlyForATerminalThatWantsIt) {
  EXPECT_THAT(on_terminal({"report", server}, ""), HasSubstr("\x1b[1mrunning"));
  EXPECT_THAT(on_terminal({"report", server}, "1"), Not(HasSubstr("\x1b")));
  EXPECT_THAT(report({}), Not(HasSubstr("\x1b")));
}

TEST_F(Report, RowsFitTheTerminal) {
  MadeUp app;
  const WorkerId worker = app.worker(std::string(40, 'w'));
  const TaskId task = app.task(std::string(30, 't'));
  Frames frames;
  for (int depth = 0; depth < 35; ++depth) {
    app.run(worker, task, frames + Frames{std::string(90, 'x') + "@1"}, 1);
    frames.push_back("deeper@2");
  }
  app.save(server);
  for (const Words& command :
       {Words{"report"}, {"report", "--lines"}, {"timeline"}, {"tasks"}, {"diff", server}}) {
    std::istringstream text(on_terminal(command + Words{server}, "1"));
    for (std::string line; std::getline(text, line, '\r'); text.ignore()) {
      // A command is to be copied whole.
      if (line.starts_with("  more: fiberscope ")) continue;
      EXPECT_LE(count_characters(line), 80) << line;
    }
  }
}

TEST_F(Report, ProgressShowsWhileAFileIsSlowAndIsWiped) {
  const std::string pipe = folder / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  Terminal terminal(200);
  Process process(terminal.around("2>", {"report", pipe}), {"TERM=xterm"});
  terminal.read_until("reading " + pipe);
  write_file(pipe, read_file(server));
  EXPECT_TRUE(terminal.read_until("THE-END").ends_with("\r\x1b[K"));
  const std::string printed = process.wait().out;
  std::filesystem::rename(server, pipe);
  EXPECT_EQ(printed, fiberscope({"report", pipe}).out);
}

TEST_F(Report, PprofIsNotWrittenToATerminal) {
  EXPECT_EQ(on_terminal({"export", server, "--format", "pprof"}, ""), "");
}

TEST_F(Report, NamesStayText) {
  save_awkward_names(server);
  for (const Words& command : {Words{"report", "--by", "process,thread,task,name"},
                               {"report", "--lines", "--full-names"},
                               {"report", "--source", "title"},
                               {"timeline"},
                               {"tasks", "--at", "0"},
                               {"info"},
                               {"diff", server},
                               {"export", "--format", "collapsed", "--by", "task"}}) {
    const std::string text = output_of(command + Words{server});
    EXPECT_THAT(text, HasSubstr("\\x1b")) << command[0];
    EXPECT_EQ(text.find_first_of("\x1b\x07\xff"), std::string::npos) << text;
    EXPECT_THAT(text, Not(HasSubstr("\xe2\x80\xae")));
  }
}

TEST(Text, WideCharactersTakeTwoColumns) {
  EXPECT_EQ(count_characters("a日本é"), 6);
  EXPECT_EQ(fit("日本語日本語", 6), "日本…");
  EXPECT_EQ(fit("abcdef", 6), "abcdef");
  EXPECT_EQ(fit("ab\x80\x80\x80\x80", 4), "ab\x80…");
}

TEST(Text, NumbersRoundIntoTheNextUnit) {
  EXPECT_EQ(format_duration(999'600), "1.00 ms");
  EXPECT_EQ(format_duration(99'960'000), "100 ms");
  EXPECT_EQ(format_share(1, 10'000), "<0.1%");
  EXPECT_EQ(format_count(1'234'567, "task"), "1,234,567 tasks");
}

}  // namespace
}  // namespace fiberscope::test
