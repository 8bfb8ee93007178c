// Asking a live process.
#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <nlohmann/json.hpp>
#include <thread>

#include "control/ask.hpp"
#include "support/checks.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Words server(const Words& more = {}) {
  return Words{built("example-server"), "--seconds", "100", "--clients", "4"} + more;
}

// How many tasks have the function in their stacks.
int tasks_through(pid_t pid, const std::string& function) {
  const Result result = fiberscope({"tasks", "--pid", std::to_string(pid), "--json"});
  EXPECT_EQ(result.status, 0) << result;
  int count = 0;
  const auto snapshot = nlohmann::json::parse(result.out);
  for (const auto& group : snapshot["groups"]) {
    if (group["stack"].dump().find(function) != std::string::npos)
      count += group["count"].get<int>();
  }
  return count;
}

class RawClient {
 public:
  RawClient(pid_t pid, const std::string& bytes) {
    const control::Address address(pid);
    EXPECT_EQ(connect(socket_, address.get(), address.size), 0);
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
  RawClient(const RawClient&) = delete;
  ~RawClient() { close(socket_); }

  std::string first_answer() const {
    std::string bytes(200, '\0');
    bytes.resize(
        static_cast<std::size_t>(std::max<ssize_t>(recv(socket_, bytes.data(), 200, 0), 0)));
    return bytes;
  }

 private:
  int socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

std::string request_for(std::chrono::seconds duration, const Settings& settings = {}) {
  return control::encode_frame(control::Kind::kRequest,
                               control::Request{settings, duration}.encode());
}

// The example server, under `run` or under `record`.
class Live : public testing::TestWithParam<bool> {
 protected:
  Live() { process_.await_output("listening"); }

  Result ask(const char* command, const Words& more) {
    return fiberscope(Words{command, "--pid", std::to_string(process_.pid())} + more);
  }

  const TempDir folder_;
  Process process_{
      (GetParam() ? Words{built("fiberscope"), "record", "--all-tasks", "-o", folder_ / "own", "--"}
                  : Words{built("fiberscope"), "run", "--"}) +
      server()};
};

TEST_P(Live, GivesItsTasksARecordingAndTop) {
  const Result recorded =
      ask("record", {"--duration", "0.5", "--all-tasks", "--trace", "-o", folder_ / "asked"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  const Seen seen = Seen::in_file(folder_ / "asked");
  EXPECT_TRUE(seen.profile().finished());
  EXPECT_GE(seen.profile().duration_ns(), 500'000'000U);
  EXPECT_GT(seen.named("connection").task_count(), 3U) << seen.text();
  EXPECT_GT(seen.profile().trace.size(), 50U);
  expect_roots(seen);

  // It sleeps throughout. A task that switches while the listing is taken may be missing from it.
  const Result listed = ask("tasks", {"--tasks", "main"});
  EXPECT_EQ(listed.status, 0) << listed;
  EXPECT_THAT(listed.out, HasSubstr("\n1 task parked on sleep"));
  EXPECT_THAT(listed.out, HasSubstr("green::task_main"));
  const Result top = ask("top", {"--count", "2", "--interval", "0.3"});
  EXPECT_EQ(top.status, 0) << top;
  for (const char* text : {"worker-1", "hottest", "acceptor, parked on socket"}) {
    EXPECT_THAT(top.out, HasSubstr(text));
  }
  if (!GetParam()) return;

  // The other recordings took none of its changes: no short task seems to last.
  kill(process_.pid(), SIGTERM);
  process_.wait();
  const Seen own = Seen::in_file(folder_ / "own").named("connection");
  const Round rounds = own.profile().status.rounds;
  EXPECT_GT(own.sightings(), 20U);
  EXPECT_EQ(own.where([&](auto& sample) { return sample.ticks > rounds / 2; }).size(), 0U);
}

TEST_P(Live, RecordsUntilItIsInterrupted) {
  Process recorder({"sh", "-c", "exec \"$@\" 2>&1", "sh", built("fiberscope"), "record", "--pid",
                    std::to_string(process_.pid()), "-o", folder_ / "asked"});
  recorder.await_output("Ctrl-C");
  std::this_thread::sleep_for(400ms);
  kill(recorder.pid(), SIGINT);
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_TRUE(read_profile_file(folder_ / "asked").finished());
}

INSTANTIATE_TEST_SUITE_P(Process, Live, testing::Bool(),
                         [](auto& mode) { return mode.param ? "UnderRecord" : "UnderRun"; });

class Socket : public testing::Test {
 protected:
  Socket() { process_.await_output("listening"); }
  Process process_{Words{built("fiberscope"), "run", "--report-on", "USR2", "--", "sh", "-c",
                         "exec \"$@\" 2>&1", "sh"} +
                   server()};
  const pid_t pid_ = process_.pid();
};

TEST_F(Socket, SamplesGoOnBesideSilentStuckVanishedAndGarbledClients) {
  for (const std::string& garbage :
       {std::string("GET / HTTP/1.0\r\n\r\n"), "FSC?\xff\xff\xff\x7f" + std::string(100'000, 'x'),
        control::encode_frame(control::Kind::kRequest, "\xff\xff")}) {
    EXPECT_THAT(RawClient(pid_, garbage).first_answer(), HasSubstr("request"));
  }
  EXPECT_THAT(RawClient(pid_, request_for(1s, {.rate_hz = 0})).first_answer(), HasSubstr("rate"));
  RawClient(pid_, request_for(100s)).first_answer();
  // It fills its socket at once, and never reads.
  const RawClient stuck(pid_, request_for(100s, {.all_tasks = true, .trace = true}));
  std::list<RawClient> silent;
  for (int i = 0; i < 30; ++i) silent.emplace_back(pid_, i % 2 == 0 ? "" : "FSC");

  const Seen seen(read_profile(control::ask(pid_, {{}, 1s})));
  EXPECT_TRUE(seen.profile().finished());
  EXPECT_GT(seen.sightings(), 50U) << seen.text();
}

TEST_F(Socket, SaysWhenItHasNoRoom) {
  std::list<RawClient> others;
  for (int i = 0; i < 4; ++i) {
    EXPECT_THAT(others.emplace_back(pid_, request_for(100s, {.trace = true})).first_answer(),
                HasSubstr("FSCOPE"));
  }
  EXPECT_THAT(fiberscope({"tasks", "--pid", std::to_string(pid_)}).err, HasSubstr("as many"));
}

TEST_F(Socket, TurnsAwayAnotherUser) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  ASSERT_EQ(seteuid(65534), 0);
  const std::string answer = RawClient(pid_, request_for(0s)).first_answer();
  ASSERT_EQ(seteuid(0), 0);
  EXPECT_THAT(answer, HasSubstr("another user's"));
}

TEST_F(Socket, ASignalPrintsAReport) {
  kill(pid_, SIGUSR2);
  const std::string report = process_.await_output("attempted");
  EXPECT_THAT(report, HasSubstr("accept_connections"));
}

TEST(FlightRecorder, GivesSnapshotsPausesAndOutlivesAKill) {
  const TempDir folder;
  Process process(Words{built("fiberscope"), "record", "--all-tasks", "--trace", "--ring", "64K",
                        "-o", folder / "ring", "--"} +
                  server());
  process.await_output("listening");
  const auto snapshot = [&] {
    const Result result =
        fiberscope({"snapshot", "--pid", std::to_string(process.pid()), "-o", folder / "now"});
    EXPECT_EQ(result.status, 0) << result;
    return read_profile_file(folder / "now");
  };
  while (snapshot().skipped_ns == 0) std::this_thread::sleep_for(100ms);
  for (const bool paused : {true, false}) {
    EXPECT_EQ(fiberscope({paused ? "pause" : "resume", "--pid", std::to_string(process.pid())}).err,
              "");
    EXPECT_EQ(snapshot().status.paused, paused);
  }
  const Profile last = snapshot();
  kill(static_cast<pid_t>(last.header.pid), SIGKILL);
  EXPECT_EQ(process.wait().status, 128 + SIGKILL);
  const Seen seen = Seen::in_file(folder / "ring");
  EXPECT_GE(seen.profile().skipped_ns + seen.profile().duration_ns(),
            last.skipped_ns + last.duration_ns());
  EXPECT_EQ(seen.profile().fatal_signal, SIGKILL);
  EXPECT_GT(seen.through("accept_connections").size(), 0U) << seen.text();
}

TEST_F(Socket, HasNoSnapshotWithoutARecordingOfItsOwn) {
  const TempDir folder;
  const Result result = fiberscope({"snapshot", "--pid", std::to_string(pid_), "-o", folder / "a"});
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.err, HasSubstr("record --ring"));
}

TEST(LiveProcess, AnswersWhileTheAllocatorAndTheLoaderAreLocked) {
  if (sanitized()) GTEST_SKIP() << "the program and the sanitizer both replace malloc";
  Process process({built("fiberscope"), "run", "--", built("locked-allocator"), "wedge"});
  process.await_output("wedged");
  EXPECT_EQ(tasks_through(process.pid(), "stay_parked"), 500);
  EXPECT_EQ(tasks_through(process.pid(), "hold_the_allocator"), 1);
  EXPECT_EQ(tasks_through(process.pid(), "hold_the_loader"), 1);
}

TEST(LiveProcess, IsNotTouchedUntilAskedAndKeepsItsIdAndStatus) {
  Process process({built("fiberscope"), "run", "--", "sh", "-c",
                   "echo $$; sleep 0.2; grep SigCgt /proc/$$/status; exit 3"});
  const Result result = process.wait();
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.err, "");
  EXPECT_EQ(std::stoi(result.out), process.pid());
  const auto caught = std::stoull(result.out.substr(result.out.find('\t')), nullptr, 16);
  EXPECT_EQ(caught >> (SIGURG - 1) & 1U, 0U);
}

TEST(LiveProcess, WithoutFiberscopeIsToldHowToAddIt) {
  const Process plain({"sleep", "100"});
  for (const char* command : {"pause", "resume"}) {
    const Result result = fiberscope({command, "--pid", std::to_string(plain.pid())});
    EXPECT_EQ(result.status, 1);
    EXPECT_THAT(result.err, HasSubstr("fiberscope run -- PROGRAM"));
  }
  EXPECT_THAT(fiberscope({"tasks", "--pid", "999999999"}).err, HasSubstr("no process 999999999"));
  EXPECT_EQ(fiberscope({"tasks"}).status, 2);
  EXPECT_EQ(fiberscope({"record", "--duration", "1", "true"}).status, 2);
}

}  // namespace
}  // namespace fiberscope::test
