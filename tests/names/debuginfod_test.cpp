// Debug files from a server. Every server here is the test's own, on the loopback interface.
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

#include <thread>

#include "fiberscope/report.h"
#include "naming.hpp"

namespace fiberscope::test {
namespace {

// Lets clients connect, and never answers.
class MuteServer {
 public:
  // If it does not listen, it keeps its port and refuses every client.
  explicit MuteServer(bool listens = true) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(socket_, generic, size), 0);
    EXPECT_EQ(listens ? listen(socket_, 16) : 0, 0);
    EXPECT_EQ(getsockname(socket_, generic, &size), 0);
    url = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  }
  MuteServer(const MuteServer&) = delete;
  MuteServer& operator=(const MuteServer&) = delete;
  ~MuteServer() { close(socket_); }

  [[nodiscard]] bool was_asked() const {
    pollfd waiting{socket_, POLLIN};
    return poll(&waiting, 1, 0) == 1;
  }

  std::string url;

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

class Debuginfod : public testing::Test {
 protected:
  Debuginfod() {
    fs::create_directory(served);
    tool({"objcopy", "--strip-all", built("names-plain"), app});
  }

  [[nodiscard]] Words environment_for(const std::string& url,
                                      const std::string& cache = "cache") const {
    return {"DEBUGINFOD_URLS=" + url, "DEBUGINFOD_CACHE_PATH=" + folder / cache,
            "no_proxy=127.0.0.1"};
  }

  // Starts Debian's server on `served`, and returns its URL once it has this kind of file for
  // each of `builds`.
  std::string serve(const std::string& kind, const Words& builds) {
    server_.emplace(
        Words{"debuginfod", "--database=:memory:", "--concurrency=1", "--scan-file-dir", served},
        Words{"LD_PRELOAD=" + built_library("libnames-loopback.so")});
    const std::string said = server_->await_output(";");
    std::string url =
        fmt::format("http://127.0.0.1:{}", std::stoi(said.substr(said.find("port ") + 5)));
    for (int attempt = 0; attempt < 1000; ++attempt) {
      const Words environment = environment_for(url, fmt::format("probe-{}", attempt));
      const auto is_served = [&](const std::string& file) {
        return run({"debuginfod-find", kind, file}, environment).status == 0;
      };
      if (std::ranges::all_of(builds, is_served)) return url;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    throw std::runtime_error("the server never had the file");
  }

  std::string report(const Words& environment = {}) {
    const Result result = fiberscope({"report", recording, "--flat"}, environment);
    EXPECT_EQ(result.status, 0) << result;
    return result.out;
  }

  TempDir folder;
  std::string served = folder / "served";
  std::string app = folder / "app";
  std::string recording = folder / "recording";

 private:
  std::optional<Process> server_;
};

TEST_F(Debuginfod, NamesARecordingAsItIsMadeOrLater) {
  // As Debian packages them, with what they share in a file of its own.
  tool({"objcopy", "--only-keep-debug", built("names-plain"), served + "/a.debug"});
  tool({"objcopy", "--only-keep-debug", built("names-collected"), served + "/b.debug"});
  tool({"dwz", "-m", served + "/shared", "-M", "/nowhere/shared", served + "/a.debug",
        served + "/b.debug"});
  const std::string url = serve("debuginfo", {app, served + "/shared"});

  record_to(recording, {app});
  EXPECT_THAT(report(), testing::AllOf(HasSubstr("it is stripped"), Not(HasSubstr("crunch"))));
  const std::string later = report(environment_for(url));
  EXPECT_THAT(later, HasSubstr("mix  subject.c:9 (inlined)"));
  EXPECT_THAT(later, testing::AllOf(Not(HasSubstr("no names")), Not(HasSubstr("debuginfod"))));

  record_to(recording, {app}, {}, environment_for(url, "second cache"));
  EXPECT_THAT(report(), HasSubstr("mix  subject.c:9 (inlined)"));
}

TEST_F(Debuginfod, GivesTheBinaryOfARecordingFromElsewhere) {
  tool({"objcopy", "--strip-all", "--keep-symbol=crunch", built("names-plain"), served + "/app"});
  const std::string url = serve("executable", {app});
  record_to(recording, {app});
  fs::remove(app);
  EXPECT_THAT(report(environment_for(url)), HasSubstr("crunch"));
}

TEST_F(Debuginfod, ThatIsMuteIsShownAndGivenUpButAskedAgainNextTime) {
  record_to(recording, {app});
  const MuteServer mute;
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
  std::array<char, 64> device{};
  ASSERT_EQ(unlockpt(terminal), 0);
  ASSERT_EQ(ptsname_r(terminal, device.data(), device.size()), 0);
  const Result result =
      run({"sh", "-c", R"("$0" report "$1" 2>"$2")", built("fiberscope"), recording, device.data()},
          environment_for(mute.url) + Words{"DEBUGINFOD_MAXTIME=1", "TERM=xterm"});
  std::string shown(4096, '\0');
  EXPECT_GT(read(terminal, shown.data(), shown.size()), 0);
  close(terminal);
  EXPECT_TRUE(mute.was_asked());
  EXPECT_THAT(shown, HasSubstr("downloading names for "));
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.out, HasSubstr("debuginfod: downloads were given up after 1 s"));
  // An empty file there would stand for a miss, and stop the next question.
  for (const auto& entry : fs::recursive_directory_iterator(folder / "cache")) {
    EXPECT_NE(entry.path().filename(), "debuginfo") << entry.path();
  }
}

TEST_F(Debuginfod, ThatIsDownIsWarnedOf) {
  record_to(recording, {app});
  const MuteServer down(false);
  EXPECT_THAT(report(environment_for(down.url)),
              HasSubstr("debuginfod: a download from DEBUGINFOD_URLS failed: Connection refused"));
}

TEST_F(Debuginfod, IsNeverAskedFromInsideAProgramOrByAnotherTest) {
  const MuteServer mute;
  for (const std::string& setting : environment_for(mute.url) + Words{"DEBUGINFOD_MAXTIME=1"}) {
    const std::size_t equals = setting.find('=');
    // NOLINTNEXTLINE(concurrency-mt-unsafe): this case has a process of its own, and one thread.
    setenv(setting.substr(0, equals).c_str(), setting.substr(equals + 1).c_str(), 1);
  }
  record_to(recording, {app});
  const std::string bytes = read_file(recording);
  std::FILE* out = std::fopen((folder / "report").c_str(), "w");
  EXPECT_EQ(fiberscope_report_print(bytes.data(), bytes.size(), nullptr, out), 0);
  std::fclose(out);
  EXPECT_THAT(read_file(folder / "report"), HasSubstr("it is stripped"));
  EXPECT_FALSE(mute.was_asked());
}

}  // namespace
}  // namespace fiberscope::test
