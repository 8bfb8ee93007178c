// Zones, labels, phases, markers, counters, allocations and windows. See save_annotated().
#include "command.hpp"

namespace fiberscope::test {
namespace {

class Annotated : public testing::Test {
 protected:
  std::string report(const Words& flags) { return output_of(Words{"report", file} + flags); }
  Value markers(const Words& flags) {
    return Value::parse(output_of(Words{"markers", "--json", file} + flags));
  }
  // The headings of a report's sections, without their shares.
  Words sections(const Words& flags) {
    Words titles;
    for (const std::string& line : lines_of(report(flags))) {
      if (line.ends_with(" of all")) titles.push_back(line.substr(0, line.rfind(',')));
    }
    return titles;
  }
  std::string total(const Words& flags) {
    return rows_under("pid", report(Words{"--by", "none"} + flags), 1).at(0);
  }

  TempDir folder;
  std::string file = save_annotated(folder / "annotated.fscope");
};

TEST_F(Annotated, ZonesNestAndLeaveNothingOut) {
  EXPECT_EQ(sections({"--by", "zone"}),
            (Words{"zone request: 130 ms", "zone request / no inner zone: 90.0 ms",
                   "zone request / zone parse: 40.0 ms", "no zone: 40.0 ms"}));
  EXPECT_THAT(sections({"--by", "zone,phase"}),
              Contains("zone request / zone parse / phase gc: 10.0 ms"));
  EXPECT_THAT(output_of({"export", file, "--format", "collapsed", "--by", "zone,label:tenant"}),
              HasSubstr("[zone request];[zone parse];[tenant=acme];serve;parse 40\n"));
}

TEST_F(Annotated, LabelsGroupEqualContextsTogether) {
  EXPECT_EQ(sections({"--by", "label:tenant"}),
            (Words{"tenant=globex: 70.0 ms", "tenant=acme: 60.0 ms", "no tenant: 40.0 ms"}));
  expect_refusal({"report", file, "--by", "label:"}, 2, "label:KEY");
}

TEST_F(Annotated, FiltersKeepTheirPartOfTheTime) {
  for (const auto& [flags, time] : std::vector<std::pair<Words, std::string>>{
           {{"--zone", "request"}, "130 ms"},
           {{"--zone", "pa*"}, "40.0 ms"},
           {{"--label", "tenant"}, "130 ms"},
           {{"--label", "tenant=a*"}, "60.0 ms"},
           {{"--label", "task=7", "--label", "tenant"}, "70.0 ms"},
           {{"--phase", "gc,jit"}, "25.0 ms"},
           {{"--phase", "foreign"}, "20.0 ms"},
           {{"--phase", "none", "--zone", "parse"}, "30.0 ms"}}) {
    EXPECT_THAT(report(Words{"--by", "none"} + flags), HasSubstr("\nall: " + time)) << flags.at(1);
  }
  EXPECT_THAT(report({"--label", "tenant=acme", "--label", "task"}), HasSubstr("No sample passes"));
  expect_refusal({"report", file, "--label", "=x"}, 2, "expected KEY=VALUE");
  expect_refusal({"report", file, "--phase", "gc,"}, 2, "expected phases");
}

TEST_F(Annotated, PhasesAddUpByFunctionAndByTask) {
  EXPECT_EQ(
      rows_under("share time none foreign jit gc phases", report({}), 0),
      (Words{"70.6% 120 ms 62.5% 16.7% 12.5% 8.3% running", "29.4% 50.0 ms 100.0% - - - parked",
             "100.0% 170 ms 73.5% 11.8% 8.8% 5.9% all"}));
  EXPECT_THAT(
      lines_of(report({"--phases", "--min-share", "20"})),
      testing::IsSupersetOf(
          {"23.5% 40.0 ms 75.0% - - 25.0% parse", "47.1% 80.0 ms 56.2% 25.0% 18.8% - [5 more]",
           "11.8% 20.0 ms 25.0% - 75.0% - script", "47.1% 80.0 ms 87.5% - - 12.5% serve",
           "35.3% 60.0 ms 83.3% - - 16.7% task 1 request"}));
  const Value tables = Value::parse(report({"--phases", "--json"}));
  for (const char* table : {"functions", "task_names", "tasks"}) {
    std::map<std::string, std::uint64_t> sums;
    for (const Value& row : tables[table]) {
      for (const auto& [phase, ns] : row["phases"].items())
        sums[phase] += ns.get<std::uint64_t>() / kMs;
    }
    EXPECT_EQ(Value(sums).dump(), R"({"foreign":20,"gc":10,"jit":15,"none":125})") << table;
  }
  EXPECT_THAT(output_of({"report", save_server(folder / "plain")}), Not(HasSubstr("phases")));
}

TEST_F(Annotated, RuntimeFramesAreNeitherShortenedNorFolded) {
  const std::string twin = save_annotated(folder / "twin", Part::kWhole, {.pid = 300});
  EXPECT_EQ(rows_under("all", report({twin, "--by", "none", "--function", "main chunk"})),
            (Words{"100.0% - 30.0 ms main chunk (game) app.cpp:1",
                   "100.0% 100.0% 30.0 ms clone app.cpp:9"}));
  EXPECT_THAT(report({}), HasSubstr("[cut: no_safepoint]"));
}

TEST_F(Annotated, MarkersAreSummedUpByName) {
  const std::string text = output_of({"markers", file});
  EXPECT_EQ(rows_under("count", text, 0),
            (Words{"3 36.0 ms 4.00 ms 30.0 ms 30.0 ms query", "2 - - - - miss"}));
  EXPECT_EQ(
      rows_under(
          "longest query: 30.0 ms from 0.040 s, task 1 request on worker 0 main, then worker 1",
          text, 0),
      (Words{R"(rows=3 ratio=nan type=true sql="a<b")", "in request / parse, tenant=acme",
             "fetch app.cpp:8", "serve app.cpp:3"}));
  const Value longest = markers({})["markers"][0]["longest"];
  EXPECT_EQ(longest["fields"].dump(), R"({"ratio":null,"rows":3,"sql":"a<b","type":true})");
  EXPECT_EQ(longest["stack"].dump(), R"(["fetch","serve"])");
  EXPECT_EQ(rows_under("ms", output_of({"markers", file, "--list"}), 0).at(1),
            "10.000 4.00 ms 0 1 request query in request, tenant=acme");
}

TEST_F(Annotated, MarkersPassThroughFilters) {
  const auto starts = [&](const Words& flags) {
    std::vector<std::uint64_t> ms;
    const Value all = markers(Words{"--list"} + flags);
    for (const Value& marker : all["list"])
      ms.push_back(marker["time_ns"].get<std::uint64_t>() / kMs);
    return ms;
  };
  EXPECT_THAT(starts({}), ElementsAre(5, 10, 13, 40, 60));
  EXPECT_THAT(starts({"--label", "tenant=globex"}), ElementsAre(13, 60));
  EXPECT_THAT(starts({"--zone", "parse"}), ElementsAre(40));
  EXPECT_THAT(starts({"--threads", "logger"}), ElementsAre(40));
  EXPECT_THAT(starts({"--from", "14.5ms", "--to", "60ms"}), ElementsAre(13, 40));
}

TEST_F(Annotated, ACountersMeanIsOverTheTimeThatItWasANumberAndRecorded) {
  EXPECT_EQ(rows_under("values", output_of({"markers", file}), 0), Words{"4 2 7.55556 10 4 queue"});
  EXPECT_EQ(markers({"--from", "15ms", "--to", "35ms"})["counters"][0]["mean"], 8);
  EXPECT_EQ(markers({"--to", "85ms"})["counters"][0]["last"], nullptr);
}

TEST_F(Annotated, TheTimelineHasMarkersBetweenSamples) {
  const Words rows = rows_under(
      "ms", output_of({"timeline", file, "--tasks", "2", "--from", "59ms", "--to", "61ms"}), 0);
  EXPECT_THAT(rows, ElementsAre(HasSubstr("running"), HasSubstr("marker - miss in request, task=7"),
                                HasSubstr("running")));
}

TEST_F(Annotated, AllocationsAreWeighedByBytes) {
  EXPECT_EQ(total({"--alloc"}), "allocated: 8.50 MiB in about 38,913 allocations");
  EXPECT_EQ(rows_under("allocated", report({"--alloc", "--flat"})),
            (Words{"58.8% 58.8% 5.00 MiB 1,025 parse", "23.5% 23.5% 2.00 MiB 32,768 route",
                   "17.6% 17.6% 1.50 MiB 5,120 render", "- 100.0% 0 B 0 serve"}));
  EXPECT_THAT(total({"--alloc", "--zone", "parse", "--from", "10ms"}),
              HasSubstr("4.00 MiB in about 1 allocation"));
  EXPECT_THAT(sections({"--alloc", "--by", "label:tenant"}),
              ElementsAre(HasSubstr("acme: 7.00 MiB"), HasSubstr("globex: 1.00 MiB"),
                          HasSubstr("no tenant: 512 KiB")));
  expect_refusal({"report", save_server(folder / "plain"), "--live"}, 1, "record --alloc");
  expect_refusal({"export", file, "--format", "chrome", "--alloc"}, 2, "are for pprof");
}

TEST_F(Annotated, AllocationsAreBilledToTheCodeThatAsked) {
  EXPECT_THAT(report({"--alloc"}), Not(HasSubstr("std::vector")));
  EXPECT_EQ(rows_under("allocated", report({"--alloc", "--flat", "--all-frames"})).at(1),
            "23.5% 23.5% 2.00 MiB 32,768 operator new");
}

TEST_F(Annotated, LiveBytesAreThoseNotFreedByThen) {
  EXPECT_THAT(total({"--live"}), HasSubstr("live at the end: 3.00 MiB"));
  EXPECT_THAT(total({"--live", "--to", "33ms"}), HasSubstr("live at 33.0 ms: 7.00 MiB"));
  EXPECT_THAT(total({"--live", "--from", "25ms"}), HasSubstr("since 25.0 ms: 1.00 MiB"));
  EXPECT_THAT(report({"--live"}), HasSubstr("1 sampled allocation could not be tracked"));
}

TEST_F(Annotated, TheGraphOfLiveBytesEndsAtWhatReportCallsLive) {
  const Value trace =
      Value::parse(fiberscope({"export", file, "--format", "chrome", "--from", "25ms"}).out);
  double last = 0;
  for (const Value& event : trace["traceEvents"]) {
    if (event["name"] == "live bytes") last = event["args"].front();
  }
  EXPECT_EQ(last, 1 << 20);
  EXPECT_THAT(total({"--live", "--from", "25ms"}), HasSubstr(": 1.00 MiB"));
}

TEST_F(Annotated, JsonlHasEveryKindInOrder) {
  std::uint64_t cycles = 0;
  std::map<std::string, std::vector<Value>> kinds;
  for (const Value& line : jsonl({file})) {
    EXPECT_GE(line["cycles"], std::exchange(cycles, line["cycles"]));
    kinds[line["kind"]].push_back(line);
  }
  const Value& sample = kinds["sample"].at(60);
  EXPECT_EQ((Value{sample["phase"], sample["zones"], sample["labels"]}.dump()),
            R"(["gc",["request","parse"],{"tenant":"acme"}])");
  EXPECT_EQ(kinds["marker"].at(3)["duration_ns"], 30 * kMs);
  EXPECT_EQ(kinds["counter"].at(2)["value"], nullptr);
  EXPECT_EQ(kinds["alloc"].at(1)["weight_bytes"], 2 << 20);
  EXPECT_EQ(kinds["free"].at(1)["id"], kinds["alloc"].at(0)["id"]);
  EXPECT_EQ(kinds["free"].at(1)["task"], 2);
}

TEST_F(Annotated, InfoTellsOfLossesAndPauses) {
  save_annotated(file, Part::kWhole, {.lost_markers = 7});
  EXPECT_THAT(lines_of(output_of({"info", file})),
              testing::IsSupersetOf({"7 markers lost, counting values of counters",
                                     "paused: 10.0 ms in 1 pause",
                                     "markers: 5 recorded, and 4 values of 1 counter",
                                     "allocations: 5 sampled, one for each 512 KiB on average"}));
  const Value info = Value::parse(output_of({"info", "--json", file}));
  EXPECT_EQ(info["markers"]["lost"], 7);
  EXPECT_EQ(info["workers"][1]["foreign"], true);
  EXPECT_THAT(report({}), HasSubstr("logger (foreign)"));
  EXPECT_EQ(info["pauses"].dump(), R"([{"duration_ns":10000000,"time_ns":100000000}])");
  EXPECT_EQ(info["allocations"]["live_bytes"], 3 << 20);
}

TEST_F(Annotated, APauseLeavesTheTraceBeforeItCertain) {
  MadeUp app({.trace = true});
  const WorkerId worker = app.worker("main");
  app.event(1000,
            {.task = app.task("waiter"), .worker = worker, .kind = TraceEvent::Kind::kCreate});
  app.run(worker, {}, {"work"}, 10);
  app.pause(5);
  app.event(15'000, {.kind = TraceEvent::Kind::kGap});
  const Value waiter = Value::parse(output_of({"trace", "--json", app.save(file)}))["names"][0];
  EXPECT_EQ(waiter["parked_ns"], 9 * kMs);
  EXPECT_EQ(waiter["unknown_ns"], 5 * kMs);
}

TEST_F(Annotated, AWindowKeepsWhatReachesIntoIt) {
  save_annotated(file, Part::kSecond);
  EXPECT_THAT(report({}), HasSubstr("window: it begins 50.0 ms into the run"));
  EXPECT_THAT(total({"--alloc"}), HasSubstr("1.50 MiB"));
  EXPECT_THAT(total({"--live"}), HasSubstr("3.00 MiB"));
  const Value all = markers({});
  EXPECT_EQ(all["markers"][0]["max_ns"], 30 * kMs);
  EXPECT_EQ(all["counters"][0]["max"], 10);
}

TEST_F(Annotated, RolledFilesReadAsTheWholeRun) {
  const Words parts = {save_annotated(folder / "2", Part::kSecond),
                       save_annotated(folder / "1", Part::kFirst)};
  for (const Words& command : std::vector<Words>{{"report", "--by", "task,zone"},
                                                 {"report", "--alloc"},
                                                 {"report", "--live", "--to", "65ms"},
                                                 {"markers"}}) {
    EXPECT_EQ(output_of(command + parts), output_of(command + Words{file}));
  }
  expect_refusal({"report", file, parts[0]}, 1, "windows of one run that overlap");
}

TEST_F(Annotated, ProcessesKeepTheirOwnCountersAndAllocations) {
  const std::string twin = save_annotated(folder / "twin", Part::kWhole, {.pid = 300});
  EXPECT_EQ(rows_under("values", output_of({"markers", file, twin}), 0),
            (Words{"4 2 7.2 10 4 queue (pid 100)", "4 2 7.2 10 4 queue (pid 300)"}));
  EXPECT_THAT(sections({twin, "--live", "--by", "process", "--label", "tenant=acme"}),
              ElementsAre(HasSubstr("100 app: 2.00 MiB"), HasSubstr("300 app: 2.00 MiB")));
}

TEST_F(Annotated, NamesStayText) {
  save_awkward_names(file);
  for (const Words& command :
       std::vector<Words>{{"markers"}, {"markers", "--list"}, {"timeline"}}) {
    const std::string text = output_of(command + Words{file});
    EXPECT_THAT(text, HasSubstr("\\x1b[7m;\"\\x0a"));
    EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  }
  EXPECT_EQ(markers({})["markers"][0]["longest"]["labels"].begin().key(),
            "\x1b[7m;\"\n\t\uFFFD</script>");
}

}  // namespace
}  // namespace fiberscope::test
