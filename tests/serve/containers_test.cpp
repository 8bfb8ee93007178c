// The control socket across namespaces, and across releases.
#include <sys/un.h>

#include <list>

#include "recording/settings.hpp"
#include "served.hpp"

namespace fiberscope::test {
namespace {

Words in_namespaces(const Words& kinds) {
  return Words{"env", "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"} + kinds;
}

class Containers : public testing::Test {
 protected:
  void SetUp() override {
    if (run(in_namespaces({"--net", "true"})).status != 0)
      GTEST_SKIP() << "namespaces are not allowed here";
  }

  // Its program lies on a mount of its own, and is its first process. Returns its id out here.
  pid_t start(const Words& namespaces, const Words& command = {"run"}, const Words& within = {}) {
    const std::string script =
        R"(mount -t tmpfs none "$0" && cp "$1" "$0/server" && shift && exec "$@" -- "$0/server" idle)";
    Process& outer = containers_.emplace_back(
        within + in_namespaces(namespaces) +
        Words{"sh", "-c", script, inside_.path(), built("serve-host"), built("fiberscope")} +
        command);
    outer.await_output("ready");
    return child_of(outer.pid());
  }

  static void expect_an_answer(const std::string& pid, const Words& through = {}) {
    const Result result = run(through + Words{built("fiberscope"), "tasks", "--pid", pid});
    EXPECT_THAT(result.out, testing::ContainsRegex(
                                "200 +await_order +parked on channel in await_order +host.cpp"))
        << result;
    EXPECT_THAT(result.out, testing::Not(HasSubstr("from outside")));
  }

  const TempDir inside_;
  const TempDir folder_;
  std::list<Process> containers_;
};

TEST_F(Containers, AreAskedFromTheHostByEachCommand) {
  const pid_t pid = start({"--net"});
  const std::string id = std::to_string(pid);
  expect_an_answer(id);
  // Only a process that answers has a trace to give.
  ASSERT_EQ(fiberscope({"record", "--pid", id, "--trace", "--all-tasks", "--duration=0.3", "-o",
                        folder_ / "a"})
                .status,
            0);
  EXPECT_THAT(fiberscope({"top", "--pid", id, "--count=1", "--interval=0.3"}).out,
              HasSubstr("await_order"));
  Process server(serving(pid));
  EXPECT_EQ(Endpoint(port_in(server.await_output("/debug/pprof/")))
                .profile("goroutine")
                .total(0, "await_order"),
            200);

  const pid_t ring =
      start({"--net"}, {"record", "--all-tasks", "--ring=1M", "-o", inside_ / "ring"});
  const Result saved = fiberscope({"snapshot", "--pid", std::to_string(ring), "-o", folder_ / "b"});
  EXPECT_EQ(saved.status, 0) << saved;
  containers_.clear();
  for (const char* file : {"a", "b"})
    EXPECT_THAT(fiberscope({"tasks", folder_ / file}).out, HasSubstr("await_order")) << file;
}

TEST_F(Containers, ThatShareANetworkAndAProcessIdAreToldApart) {
  const pid_t first = start({"--net"});
  const std::string join = "--net=/proc/" + std::to_string(first) + "/ns/net";
  const pid_t second = start({}, {"run"}, {"nsenter", join});
  for (const pid_t pid : {first, second}) {
    const std::string id = std::to_string(pid);
    expect_an_answer(id);
    // A sidecar, which shares the process ids, and has a network and mounts of its own or not.
    expect_an_answer("1", {"nsenter", "--target", id, "--pid", join, "unshare", "--mount-proc"});
    expect_an_answer("1", {"nsenter", "--target", id, "--pid", "unshare", "--mount-proc"});
  }
}

TEST_F(Containers, WithUsersOfTheirOwnAnswerRootAndTheirOwnerAndNoOther) {
  const auto as_user = [](const std::string& id) {
    return Words{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"};
  };
  const Words contained =
      as_user("4321") + Words{"unshare", "--map-user=65534", "--map-group=65534"};
  if (run(contained + Words{built("fiberscope"), "--version"}).status != 0)
    GTEST_SKIP() << "this needs root, and a build that other users may run";
  Process host(contained + under_run("idle"));
  host.await_output("ready");
  const std::string id = std::to_string(host.pid());
  expect_an_answer(id);
  expect_an_answer(id, as_user("4321"));
  // Inside, any stranger looks like the user that the program runs as.
  expect_refusal(run(as_user("4322") + Words{built("fiberscope"), "tasks", "--pid", id}),
                 {"another user's"});
}

// Release 69afefb knows only the abstract name, and only these frames.
class OldSocket {
 public:
  explicit OldSocket(pid_t pid) {
    const std::string name = std::string(1, '\0') + "fiberscope/" + std::to_string(pid);
    size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) +
                                  name.copy(name_.sun_path, name.size()));
  }
  OldSocket(const OldSocket&) = delete;
  OldSocket& operator=(const OldSocket&) = delete;
  ~OldSocket() { close(descriptor); }

  [[nodiscard]] const sockaddr* address() const {
    return reinterpret_cast<const sockaddr*>(&name_);
  }
  static void send_frame(int to, char kind, const std::string& payload) {
    const auto bytes = static_cast<std::uint32_t>(payload.size());
    const std::string frame =
        std::string("FSC") + kind + std::string(reinterpret_cast<const char*>(&bytes), 4) + payload;
    send(to, frame.data(), frame.size(), MSG_NOSIGNAL);
  }

  int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  socklen_t size = 0;

 private:
  sockaddr_un name_{AF_UNIX};
};

TEST(Releases, AnOldClientReachesANewProcess) {
  Process host(under_run("idle"));
  host.await_output("ready");
  const OldSocket client(host.pid());
  ASSERT_EQ(connect(client.descriptor, client.address(), client.size), 0);
  OldSocket::send_frame(client.descriptor, '?', ControlRequest().encode());
  std::string start(4, '\0');
  recv(client.descriptor, start.data(), start.size(), MSG_WAITALL);
  EXPECT_EQ(start, "FSCD");
}

TEST(Releases, ANewServerTakesAProcessThatHasNoStream) {
  const OldSocket host(getpid());
  ASSERT_EQ(bind(host.descriptor, host.address(), host.size), 0);
  listen(host.descriptor, 8);
  const std::string recording = read_file(SOURCE_DIR "/tests/releases/format-1.fscope");
  std::thread listener([&] {
    for (int client = 0; (client = accept4(host.descriptor, nullptr, nullptr, SOCK_CLOEXEC)) >= 0;
         close(client)) {
      std::array<char, 4096> request{};
      if (recv(client, request.data(), request.size(), 0) <= 0) continue;
      if (request[3] != '?') OldSocket::send_frame(client, 'E', "that is no request");
      if (request[3] != '?') continue;
      OldSocket::send_frame(client, 'D', recording);
      std::this_thread::sleep_for(100ms);
    }
  });
  {
    Process server(serving(getpid()));
    const Endpoint at(port_in(server.await_output("/debug/pprof/")));
    const Reply reply = at.get("/debug/pprof/profile?seconds=0.5");
    EXPECT_EQ(reply.status, 200) << reply.body;
    EXPECT_GT(metric(at.metrics(), "samples_total"), 0);
  }
  shutdown(host.descriptor, SHUT_RDWR);
  listener.join();
}

}  // namespace
}  // namespace fiberscope::test
