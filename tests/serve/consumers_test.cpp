// The endpoints, as Go's pprof and Prometheus see them. scripts/test-exports runs these.
#include "served.hpp"

namespace fiberscope::test {
namespace {

// The cumulative column of `pprof -top`, by function, and the total under "".
std::map<std::string, double> top_of(const std::string& url, const std::string& unit) {
  const TempDir saved;
  const Result result =
      run({"go", "tool", "pprof", "-top", "-nodefraction=0", "-unit=" + unit, url},
          {"PPROF_TMPDIR=" + saved.path()});
  EXPECT_EQ(result.status, 0) << result;
  std::map<std::string, double> totals;
  std::istringstream lines(result.out.substr(result.out.find("cum%") + 4));
  for (std::string line; std::getline(lines, line);) {
    std::array<std::string, 6> words;
    std::istringstream columns(line);
    for (std::string& word : words) columns >> word;
    if (words[5].empty()) continue;
    totals[words[5]] = std::stod(words[3]);
    totals[""] += std::stod(words[0]);
  }
  return totals;
}

TEST(Consumers, GoToolPprofGivesTheTrueShares) {
  Served served("busy", {"--alloc"});
  const std::string url = served.at.url() + "/debug/pprof/";
  auto cpu = top_of(url + "profile?seconds=8", "ms");
  const double tolerance = share_tolerance(0.75, cpu[""] / 10 / 2);
  EXPECT_NEAR(cpu["heavy"] / cpu[""], 0.75, tolerance);
  EXPECT_NEAR(cpu["light"] / cpu[""], 0.25, tolerance);
  EXPECT_GT(top_of(url + "wall?seconds=1", "ms")["await_order"], 190 * 900);
  EXPECT_EQ(top_of(url + "goroutine", "count")["await_order"], 200);
  served.tell(SIGUSR1);
  EXPECT_NEAR(top_of(url + "heap", "MB")["keep_blocks"], 64, 0.1);
  EXPECT_NEAR(top_of(url + "allocs", "MB")["churn_blocks"], 128, 0.1);
  EXPECT_THAT(run({"go", "tool", "pprof", "-top", url + "profile?seconds=1000"}).err,
              HasSubstr("from 0.01 to 300"));
}

TEST(Consumers, PrometheusScrapesTheMetricsAndPromtoolFindsNoFault) {
  const Served served("idle");
  const TempDir folder;
  write_file(folder / "metrics", served.at.metrics());
  const Result checked = run({"sh", "-c", R"(promtool check metrics <"$0")", folder / "metrics"});
  EXPECT_EQ(checked.status, 0) << checked;

  // The manual's settings, but for the port and the interval.
  std::string settings = read_file(SOURCE_DIR "/tests/serve/prometheus.yml");
  settings.replace(settings.find("6060"), 4, std::to_string(served.at.port));
  write_file(folder / "prometheus.yml", "global: {scrape_interval: 2s}\n" + settings);
  const int port = free_port();
  const Process prometheus({"prometheus", "--config.file", folder / "prometheus.yml",
                            "--storage.tsdb.path", folder / "data", "--web.listen-address",
                            "127.0.0.1:" + std::to_string(port)});
  std::map<std::string, double> by_kind;
  EXPECT_TRUE(eventually([&] {
    const Reply reply =
        http_get(port, "/api/v1/query?query=sum%20by%20(kind)%20(fiberscope_tasks)");
    if (reply.status != 200) return false;
    const Json answer = Json::parse(reply.body);
    for (const Json& series : answer["data"]["result"]) {
      by_kind[series["metric"]["kind"]] = std::stod(series["value"][1].get<std::string>());
    }
    return std::abs(by_kind["await_order"] - 200) < 10;
  }));
  EXPECT_TRUE(by_kind.contains(R"(<b>"a\b"</b> (thread))")) << Json(by_kind);
}

}  // namespace
}  // namespace fiberscope::test
