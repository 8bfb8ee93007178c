// Bad requests, bad clients and bad flags.
#include <list>

#include "served.hpp"

namespace fiberscope::test {
namespace {

void expect_reply(const Reply& reply, int status, const std::string& words) {
  EXPECT_EQ(reply.status, status) << reply.body;
  EXPECT_THAT(reply.body, HasSubstr(words));
}

Reply reply_to(int port, const std::string& bytes) {
  const HttpClient client(port);
  client.send_bytes(bytes);
  return client.reply();
}

// The host is stopped, so any request that did reach for it would be a 503.
TEST(ServeRefuses, WrongRequestsWithoutAskingTheHost) {
  const Served served("idle");
  const Endpoint& at = served.at;
  std::ignore = at.metrics();
  kill(served.host.pid(), SIGSTOP);
  for (const char* seconds : {"0", "-1", "301", "5s", "abc", "nan", "inf", "1e2", "0x10", "%201",
                              "1,5", "99999999999999999999"}) {
    const Reply reply = at.get(std::string("/debug/pprof/profile?seconds=") + seconds);
    expect_reply(reply, 400, "from 0.01 to 300");
    EXPECT_THAT(reply.headers, HasSubstr("X-Go-Pprof: 1"));
  }
  expect_reply(at.get("/debug/pprof/wall?seconds=1&seconds=2"), 400, "more than once");
  expect_reply(at.get("/debug/pprof/goroutine?debug=3"), 400, "0, 1 or 2");
  expect_reply(at.get("/debug/pprof/goroutine?seconds=1"), 400, "one moment");
  expect_reply(at.get("/debug/pprof/heap"), 404, "--alloc");
  expect_reply(at.get("/debug/pprof/mutex"), 404, "wait_reason");
  for (const char* path :
       {"/debug/pprof/../../etc/passwd", "/debug/pprof/%3Cscript%3E", "/debug/pprof/cmdline"}) {
    EXPECT_EQ(at.get(path).body, "there is no such page; /debug/pprof/ lists them\n");
  }
  expect_reply(reply_to(at.port, "POST /metrics HTTP/1.0\r\n\r\n"), 405, "only GET");
  expect_reply(reply_to(at.port, "GET /metrics HTTP/1.0\r\nContent-Length: 999999999\r\n\r\n"), 413,
               "no body");
  for (const auto& [start, status] : {std::pair("GET /", 414), {"GET / HTTP/1.1\r\nA: ", 431}}) {
    const int got = reply_to(at.port, start + std::string(100'000, 'a')).status;
    EXPECT_EQ(got, status);
  }
}

TEST(ServeRefuses, AClientThatTrickles) {
  const Served served("idle");
  const HttpClient client(served.at.port);
  client.send_bytes("GET /metrics HTTP/1.1\r\nA: ");
  for (int count = 0; count < 8; ++count) {
    std::this_thread::sleep_for(500ms);
    client.send_bytes("a");
    EXPECT_EQ(served.at.get("/debug/pprof/").status, 200);
  }
  expect_reply(client.reply(), 408, "within 5 s");
}

TEST(ServeRefuses, ANinthScrapeUntilAClientHasVanished) {
  const Served served("idle");
  const auto try_one = [&] { return served.at.get("/debug/pprof/profile?seconds=0.01"); };
  std::list<HttpClient> clients;
  for (int count = 0; count < 8; ++count)
    clients.emplace_back(served.at.port).ask("/debug/pprof/profile?seconds=300");
  // One of them may lose the race to a trial, and is then replaced.
  EXPECT_TRUE(eventually([&] {
    std::this_thread::sleep_for(300ms);
    if (try_one().status == 429) return true;
    clients.emplace_back(served.at.port).ask("/debug/pprof/profile?seconds=300");
    return false;
  }));
  expect_reply(try_one(), 429, "8 scrapes");
  EXPECT_EQ(served.at.get("/metrics").status, 200);
  clients.clear();
  EXPECT_TRUE(eventually([&] { return try_one().status == 200; }));
}

TEST(ServeRefuses, WrongFlagsBeforeTheProgramStarts) {
  const auto listening = [](const std::string& address) {
    return fiberscope({"run", "--listen", address, "--", "echo", "started"});
  };
  for (const auto& [address, words] : {std::pair(":6060", "say which host"),
                                       {"localhost", "HOST:PORT"},
                                       {"127.0.0.1:65536", "up to 65535"},
                                       {"::1:6060", "brackets"},
                                       {"https://localhost:1", "plain HTTP"}}) {
    const Result result = listening(address);
    EXPECT_EQ(result.status, 2) << result;
    EXPECT_THAT(result.err, HasSubstr(words));
  }
  for (const char* address : {"0", "localhost:0", " http://127.0.0.1:0/ \r"}) {
    EXPECT_THAT(listening(address).err, HasSubstr("at http://127.0.0.1:")) << address;
  }
  expect_refusal(fiberscope({"serve", "--pid", "999999999"}), {"there is no process"});
  expect_refusal(fiberscope({"run", "--", "true"}, {"FIBERSCOPE_CACHE_MIB=2G"}),
                 {"FIBERSCOPE_CACHE_MIB"});
}

TEST(ServeRefuses, APortThatIsTakenButRunStartsItsProgramAndWaitsForIt) {
  const Served last_run("idle");
  const std::string port = std::to_string(last_run.at.port);
  expect_refusal(
      fiberscope({"serve", "--pid", std::to_string(last_run.host.pid()), "--listen", port}),
      {"already in use"});
  Process host(with_errors_as_output(under_run("idle", {"--listen", port})));
  EXPECT_THAT(host.await_output("ready"), HasSubstr("serving begins when it is free"));
  kill(last_run.host.pid(), SIGKILL);
  EXPECT_TRUE(eventually([&] {
    return last_run.at.get("/debug/pprof/")
               .body.find("process " + std::to_string(host.pid()) + "<") != std::string::npos;
  }));
}

}  // namespace
}  // namespace fiberscope::test
