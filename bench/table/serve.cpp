#include "serve.hpp"

#include <fstream>
#include <thread>

#include "busy/figures.hpp"
#include "measure.hpp"
#include "serve/http.hpp"

namespace bench {
namespace {

using fiberscope::test::http_get;
using fiberscope::test::metric;
using fiberscope::test::Process;
using Clock = std::chrono::steady_clock;

class Server {
 public:
  explicit Server(const Process& host)
      : process_({"sh", "-c", R"(exec "$0" serve --pid "$1" --listen 0 2>&1)", built("fiberscope"),
                  std::to_string(host.pid())}),
        port_(fiberscope::test::port_in(process_.await_output("/debug/pprof/"))) {}

  [[nodiscard]] pid_t pid() const { return process_.pid(); }
  // Throws unless it is answered.
  std::string get(const std::string& target) const {  // NOLINT(modernize-use-nodiscard)
    const auto reply = http_get(port_, target);
    if (reply.status != 200) throw std::runtime_error(target + ": " + reply.body);
    return reply.body;
  }

 private:
  Process process_;
  int port_;
};

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double resident_mb(pid_t pid) {
  double size = 0;
  double pages = 0;
  std::ifstream("/proc/" + std::to_string(pid) + "/statm") >> size >> pages;
  return pages * static_cast<double>(sysconf(_SC_PAGESIZE)) / 1e6;
}

// The host waits for a second, in which the server reads its files, and then measures for six.
Figures scraped(const Words& program) {
  Process host(Words{built("fiberscope"), "run", "--"} + program);
  host.await_output("ready");
  const Server server(host);
  server.get("/debug/pprof/profile?seconds=1");
  const std::string before = server.get("/metrics");
  const Clock::time_point start = Clock::now();
  for (int count = 0; count < 2; ++count) server.get("/debug/pprof/profile?seconds=2");
  const std::string after = server.get("/metrics");
  const double seconds = seconds_since(start);
  // The next goes on until the host has ended.
  server.get("/debug/pprof/profile?seconds=60");
  const std::string printed = host.wait().out;
  Figures figures = fiberscope::test::figures_in(printed.substr(printed.find('\n')));
  for (const std::string part : {"listener", "server"}) {
    const std::string name = part + "_cpu_seconds_total";
    figures[part] = 100 * (metric(after, name) - metric(before, name)) / seconds;
  }
  return figures;
}

}  // namespace

void cost_of_scrapes() {
  const std::string cores = std::to_string(std::thread::hardware_concurrency());
  for (const auto& [work, workers] :
       {std::pair<std::string, std::string>("one busy worker", "1"), {"every core busy", cores}}) {
    const Words program = {built("bench-gaps"), workers, "served"};
    const Rival plain = [&] {
      const std::string printed = fiberscope::test::run(program).out;
      return fiberscope::test::figures_in(printed.substr(printed.find('\n')));
    };
    auto runs = interleave(3, {{"plain", plain}, {"scraped", [&] { return scraped(program); }}});
    print_value("Lost time when scraped without pause, with " + work,
                runs["scraped"]["lost_percent"] - runs["plain"]["lost_percent"], "%", at_most(0.5));
    print_value("Its listener's CPU", runs["scraped"]["listener"], "%");
    print_value("The server's CPU", runs["scraped"]["server"], "%");
  }
}

void memory_over_scrapes() {
  {
    Process host({built("fiberscope"), "run", "--alloc", "--", built("example-server"), "--clients",
                  "4", "--seconds", "600"});
    host.await_output("listening");
    const Server server(host);
    const Words targets = {"/debug/pprof/profile?seconds=0.01", "/debug/pprof/wall?seconds=0.01",
                           "/debug/pprof/goroutine", "/debug/pprof/heap", "/metrics"};
    // Four at once, as several scrapers would.
    const auto scrape = [&](std::size_t count) {
      std::vector<std::jthread> scrapers;
      for (std::size_t first = 0; first < 4; ++first) {
        scrapers.emplace_back([&, first] {
          for (std::size_t index = first; index < count; index += 4)
            server.get(targets[index % targets.size()]);
        });
      }
      scrapers.clear();
      return std::pair(Series({resident_mb(host.pid())}), Series({resident_mb(server.pid())}));
    };
    const auto [host_before, server_before] = scrape(200);
    const auto [host_after, server_after] = scrape(1000);
    print_ratio("The host's memory after 1,000 more scrapes", host_after, "after 200", host_before,
                " MB", at_most(1.1));
    print_ratio("The server's", server_after, "after 200", server_before, " MB", at_most(1.1));
  }
  Process host({built("fiberscope"), "run", "--", built("bench-parked"), "100000", "0"});
  host.await_output("ready");
  const Server server(host);
  const Rival tasks = [&] {
    // Or the last moment would be served again.
    std::this_thread::sleep_for(std::chrono::seconds(3));
    const Clock::time_point start = Clock::now();
    server.get("/debug/pprof/goroutine");
    return Figures{{"seconds", seconds_since(start)}};
  };
  print_value("The task profile of 100,000 tasks",
              interleave(5, {{"only", tasks}})["only"]["seconds"], " s", at_most(1));
}

}  // namespace bench
