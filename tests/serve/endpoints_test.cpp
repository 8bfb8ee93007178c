// What each endpoint answers, for a workload whose right answer is known.
#include <sys/syscall.h>

#include <future>

#include "served.hpp"

namespace fiberscope::test {
namespace {

using testing::ElementsAre;
constexpr double kMib = 1 << 20;

// A sample of the timer may stand for several ticks, so there are at least half as many as ticks.
void expect_true_shares(const PprofFile& profile) {
  ASSERT_GT(profile.total(0), 20);
  EXPECT_NEAR(profile.total(1, "heavy") / profile.total(1), 0.75,
              share_tolerance(0.75, profile.total(0) / 2));
}

TEST(Serve, ProfileIsTheProcessorTimeThatTheKernelCountsEvenOnASharedCore) {
  const Words on_one_core = {"taskset", "-c", std::to_string(sched_getcpu())};
  const Process rival(on_one_core + Words{built("serve-host"), "busy"});
  Process host(on_one_core + under_run("busy"));
  host.await_output("ready");
  Process server(serving(host.pid()));
  const Endpoint at(port_in(server.await_output("/debug/pprof/")));
  std::ignore = at.metrics();
  const auto began = std::chrono::steady_clock::now();
  const double before = cpu_ns_of(host.pid());
  const PprofFile profile = at.profile("profile?seconds=4");
  const double share = (cpu_ns_of(host.pid()) - before) /
                       static_cast<double>((std::chrono::steady_clock::now() - began).count());
  EXPECT_LT(share, 0.6);
  EXPECT_NEAR(profile.total(1) / static_cast<double>(profile.duration_ns), share, 0.08);
  EXPECT_THAT(profile.types, ElementsAre("samples/count", "cpu/nanoseconds"));
  EXPECT_EQ(profile.period_type, "cpu/nanoseconds");
  EXPECT_EQ(profile.period, 10'000'000);
  EXPECT_EQ(profile.total(1, "await_order"), 0);
  expect_true_shares(profile);
}

TEST(Serve, WallHasEveryTaskForAllOfTheTimeAndNoIdsAmongItsLabels) {
  const Served served("idle");
  std::this_thread::sleep_for(1s);
  const PprofFile wall = served.at.profile("wall?seconds=2");
  EXPECT_THAT(wall.types, ElementsAre("samples/count", "time/nanoseconds"));
  EXPECT_NEAR(wall.total(1, "await_order") / static_cast<double>(wall.duration_ns), 200, 10);
  EXPECT_TRUE(wall.values_of("task_name").contains("await_order"));
  EXPECT_TRUE(wall.values_of("wait_reason").contains("channel"));
  for (const char* id : {"task", "worker", "pid"}) EXPECT_EQ(wall.values_of(id).size(), 0U) << id;
  EXPECT_EQ(PprofFile(served.at.get("/debug/fgprof?seconds=0.1").body).types, wall.types);
}

TEST(Serve, ScrapesBackToBackLoseNoTimeAndCountNoneTwice) {
  const Served served("busy");
  std::vector<std::string> files;
  for (const auto pause : {0ms, 0ms, 300ms, 0ms}) {
    std::this_thread::sleep_for(pause);
    files.push_back(served.at.get("/debug/pprof/wall?seconds=0.5").body);
  }
  for (std::size_t index = 1; index < files.size(); ++index) {
    const PprofFile before(files[index - 1]);
    const PprofFile after(files[index]);
    EXPECT_LT(std::abs(after.start_ns - before.start_ns - before.duration_ns), 2'000'000) << index;
    // The worker's time is all there, but for the ticks at the edges.
    EXPECT_NEAR(after.total(1, "work") / 2, static_cast<double>(after.duration_ns),
                0.5 * static_cast<double>(after.duration_ns));
  }
}

TEST(Serve, ScrapesThatOverlappedDoNotMakeTheNextOnesOverlap) {
  const Served served("idle");
  const std::string target = "/debug/pprof/wall?seconds=0.3";
  auto other = std::async(std::launch::async, &Endpoint::get, &served.at, target);
  std::ignore = served.at.get(target);
  other.get();
  const Words files = {served.at.get(target).body, served.at.get(target).body};
  const PprofFile first(files[0]);
  EXPECT_GT(PprofFile(files[1]).start_ns, first.start_ns + first.duration_ns - 2'000'000);
}

TEST(Serve, SaysWhenAChildIsLeftOut) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer has an allocator of its own";
  const Served served("fork", {"--alloc"});
  ASSERT_TRUE(eventually([&] { return metric(served.at.metrics(), "processes") == 3; }));
  kill(child_of(served.host.pid()), SIGSTOP);
  const Reply heap = served.at.get("/debug/pprof/heap");
  EXPECT_EQ(heap.status, 503);
  EXPECT_THAT(heap.body, HasSubstr("did not answer"));
  EXPECT_EQ(metric(served.at.metrics(), "unanswered_total"), 1);
}

TEST(Serve, LivesUnderTheLimitsOfAUsualService) {
  const TempDir cache;
  Words confined = {"prlimit", "--fsize=524288", built("busy-confined"), "killing"};
  for (const long call : {SYS_setpriority, SYS_sched_setattr, SYS_sched_setaffinity,
                          SYS_perf_event_open, SYS_ptrace}) {
    confined.push_back(std::to_string(call));
  }
  if (sanitized()) GTEST_SKIP() << "a sanitizer makes such calls";
  Process host(with_errors_as_output(confined + Words{"--"} + under_run("busy", {"--listen", "0"})),
               {"XDG_CACHE_HOME=" + cache.path(), "FIBERSCOPE_CACHE_MIB=100"});
  const Endpoint at(port_in(host.await_output("ready")));
  for (int count = 0; count < 2; ++count)
    EXPECT_GT(at.profile("profile?seconds=1").total(1, "heavy"), 0);
}

TEST(Serve, ScrapesAtOnceAllSucceed) {
  const Served served("busy");
  std::vector<std::future<PprofFile>> scrapes;
  for (const char* name : {"profile?seconds=3", "profile?seconds=3", "wall?seconds=1", "goroutine",
                           "goroutine", "profile?seconds=0.2"}) {
    scrapes.push_back(std::async(std::launch::async, &Endpoint::profile, &served.at, name));
  }
  expect_true_shares(scrapes[0].get());
  expect_true_shares(scrapes[1].get());
  EXPECT_GT(scrapes[2].get().total(1, "await_order"), 0);
  EXPECT_EQ(scrapes[3].get().total(0, "await_order"), 200);
  EXPECT_EQ(scrapes[4].get().total(0, "await_order"), 200);
  EXPECT_GT(scrapes[5].get().duration_ns, 0);
}

TEST(Serve, TasksComeAsGosGoroutineProfileInEachForm) {
  const Served served("idle");
  const PprofFile tasks = served.at.profile("goroutine");
  EXPECT_THAT(tasks.types, ElementsAre("goroutine/count"));
  EXPECT_EQ(tasks.total(0, "await_order"), 200);
  // With the main fiber and the dispatcher.
  EXPECT_THAT(served.at.get("/debug/pprof/goroutine?debug=1").body,
              testing::ContainsRegex(
                  "^goroutine profile: total 202\n200 @ 0x.*\tawait_order\t[^\n]*host.cpp:"));
  std::istringstream lines(served.at.get("/debug/pprof/goroutine?debug=2").body);
  int waiting = 0;
  for (std::string line; std::getline(lines, line);) {
    waiting +=
        line.starts_with("goroutine ") && line.ends_with(" [parked on channel, await_order]:") ? 1
                                                                                               : 0;
  }
  EXPECT_EQ(waiting, 200);
}

TEST(Serve, HeapIsWhatIsLiveAndAllocsAllThatThereHasBeen) {
  if (sanitized()) GTEST_SKIP() << "a sanitizer has an allocator of its own";
  Served served("idle", {"--alloc"});
  std::ignore = served.at.metrics();
  auto during = std::async(std::launch::async, &Endpoint::profile, &served.at, "heap?seconds=3");
  std::this_thread::sleep_for(1s);
  served.tell(SIGUSR1);
  // Each block is so large that it is sampled for certain.
  for (const PprofFile& heap :
       {during.get(), served.at.profile("heap"), served.at.profile("allocs")}) {
    EXPECT_THAT(heap.types, ElementsAre("alloc_objects/count", "alloc_space/bytes",
                                        "inuse_objects/count", "inuse_space/bytes"));
    EXPECT_NEAR(heap.total(1, "keep_blocks") / kMib, 64, 0.1);
    EXPECT_NEAR(heap.total(3, "keep_blocks") / kMib, 64, 0.1);
    EXPECT_NEAR(heap.total(1, "churn_blocks") / kMib, 128, 0.1);
    EXPECT_EQ(heap.total(3, "churn_blocks"), 0);
  }
  EXPECT_EQ(served.at.profile("heap").default_type, "inuse_space");
  EXPECT_EQ(served.at.profile("allocs").default_type, "alloc_space");
  const PprofFile afterwards = served.at.profile("heap?seconds=0.2");
  EXPECT_EQ(afterwards.total(1, "keep_blocks") + afterwards.total(3, "keep_blocks"), 0);
}

TEST(Serve, MetricsCountTasksAndEachStallOnceAndKeepNamesAsText) {
  Served served("idle");
  std::ignore = served.at.metrics();
  // Its cuts fall within the stalls.
  auto cutting = std::async(std::launch::async, [&] {
    for (int count = 0; count < 5; ++count)
      std::ignore = served.at.get("/debug/pprof/profile?seconds=0.3");
  });
  served.tell(SIGUSR2);
  cutting.get();
  std::this_thread::sleep_for(1100ms);
  const std::string text = served.at.metrics();
  EXPECT_NEAR(metric(text, "tasks{", R"(kind="await_order",state="parked")"), 200, 10) << text;
  EXPECT_EQ(metric(text, "stalls_total", R"(kind="block_worker")"), 3) << text;
  EXPECT_NEAR(metric(text, "stall_seconds_total", R"(kind="block_worker")"), 1.2, 0.35) << text;
  EXPECT_GT(metric(text, "listener_cpu_seconds_total"), 0);
  EXPECT_THAT(text, HasSubstr(R"x(kind="<b>\"a\\b\"</b> (thread)")x"));
  const std::string index = served.at.get("/debug/pprof/").body;
  EXPECT_THAT(index, HasSubstr("&#60;b&#62;&#34;a\\b"));
  EXPECT_THAT(index, testing::Not(HasSubstr("<b>")));
}

TEST(Serve, NamesWithoutNumberMakeABoundedNumberOfSeries) {
  Process host({built("fiberscope"), "run", "--", built("serve-named")});
  host.await_output("ready");
  Process server(serving(host.pid()));
  const Endpoint at(port_in(server.await_output("/debug/pprof/")));
  const PprofFile tasks = at.profile("goroutine");
  EXPECT_EQ(tasks.total(0, "rest"), 500);
  EXPECT_EQ(tasks.values_of("task_name").size(), 101U);
  EXPECT_EQ(tasks.values_of("request_id").size(), 101U);
  EXPECT_THAT(tasks.values_of("zone"), ElementsAre("outer / inner"));
  std::string text;
  EXPECT_TRUE(eventually([&] { return metric(text = at.metrics(), "tasks{", "(other)") > 400; }))
      << text;
  EXPECT_LT(std::ranges::count(text, '\n'), 400);
}

TEST(Serve, FollowsChildrenAndADaemon) {
  for (const char* scenario : {"fork", "daemon"}) {
    const Served served(scenario);
    const int processes = scenario == std::string("fork") ? 3 : 2;
    EXPECT_TRUE(eventually([&] { return metric(served.at.metrics(), "processes") == processes; }))
        << scenario;
    EXPECT_EQ(served.at.profile("goroutine").total(0, "await_order"), 200 * processes);
    const PprofFile profile = served.at.profile("profile?seconds=1");
    EXPECT_GT(profile.total(1, "in_child"), 0.8 * profile.total(1));
  }
}

TEST(Serve, TakesAProcessWithNoFiberscopeInIt) {
  Process host({built("serve-host"), "busy"});
  host.await_output("ready");
  Process server(serving(host.pid()));
  const Endpoint at(port_in(server.await_output("/debug/pprof/")));
  auto profile = std::async(std::launch::async, &Endpoint::profile, &at, "profile?seconds=3");
  EXPECT_EQ(at.profile("goroutine").total(0, "await_order"), 200);
  expect_true_shares(profile.get());
  EXPECT_EQ(at.get("/debug/pprof/heap").status, 404);
}

TEST(Serve, Answers503WhenItsTargetIsStoppedOrGoneAndRunsServerEndsWithIt) {
  Served served("idle");
  Process server(serving(served.host.pid()));
  const Endpoint at(port_in(server.await_output("/debug/pprof/")));
  ASSERT_EQ(at.get("/metrics").status, 200);
  kill(served.host.pid(), SIGSTOP);
  const Reply stopped = at.get("/debug/pprof/profile?seconds=0.1");
  EXPECT_EQ(stopped.status, 503);
  EXPECT_THAT(stopped.body, HasSubstr("it may be stopped"));
  kill(served.host.pid(), SIGCONT);
  EXPECT_TRUE(eventually([&] { return at.get("/debug/pprof/profile?seconds=0.1").status == 200; }));

  auto cut_short =
      std::async(std::launch::async, &Endpoint::get, &at, "/debug/pprof/wall?seconds=100");
  std::this_thread::sleep_for(1s);
  kill(served.host.pid(), SIGKILL);
  EXPECT_GT(PprofFile(cut_short.get().body).total(1, "await_order"), 0);
  for (const char* path : {"/metrics", "/debug/pprof/", "/debug/pprof/profile",
                           "/debug/pprof/goroutine", "/debug/pprof/heap"}) {
    const Reply reply = at.get(path);
    EXPECT_EQ(reply.status, 503) << path;
    EXPECT_THAT(reply.body, HasSubstr("has ended"));
  }
  EXPECT_TRUE(eventually([&] { return !HttpClient(served.at.port).is_connected(); }));
}

}  // namespace
}  // namespace fiberscope::test
