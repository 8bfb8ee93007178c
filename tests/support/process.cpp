#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

namespace fiberscope::test {
namespace {

using namespace std::chrono_literals;

std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  return pointers;
}

template <typename Done>
bool poll_until(std::chrono::seconds limit, Done done) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

}  // namespace

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / "fiberscope-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category());
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::ostream& operator<<(std::ostream& stream, const Result& result) {
  return stream << "status " << result.status << "\nstdout:\n"
                << result.out << "\nstderr:\n"
                << result.err;
}

Process::Process(const Words& command, const Words& environment) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, 0, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, 1, (streams_ / "out").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_addopen(&files, 2, (streams_ / "err").c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  // A shell starts a background job, such as a test run, with some signals ignored.
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF);

  std::vector<char*> arguments = pointers_to(command);
  arguments.push_back(nullptr);
  std::vector<char*> variables = pointers_to(environment);
  // No result may depend on the copies of modules that another test has left.
  std::string no_cache = "FIBERSCOPE_CACHE_MIB=0";
  const auto sets_cache = [](const std::string& word) {
    return word.starts_with("FIBERSCOPE_CACHE_MIB=");
  };
  if (std::ranges::none_of(environment, sets_cache)) variables.push_back(no_cache.data());
  for (char** variable = environ; *variable != nullptr; ++variable) {
    // Nor on the debug files that the user's servers have.
    if (!std::string_view(*variable).starts_with("DEBUGINFOD_URLS=") && !sets_cache(*variable))
      variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  const int error =
      posix_spawnp(&pid_, arguments[0], &files, &attributes, arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), command[0]);
}

// It is reaped only here, so its id cannot have passed to another process.
Process::~Process() {
  kill(-pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

std::string Process::await_output(const std::string& text) {
  std::string out;
  if (!poll_until(60s,
                  [&] { return (out = read_file(streams_ / "out")).find(text) != out.npos; })) {
    throw std::runtime_error("never printed '" + text + "': " + out + read_file(streams_ / "err"));
  }
  return out;
}

Result Process::wait(std::chrono::seconds limit) {
  siginfo_t info{};
  const bool ended = poll_until(limit, [&] {
    waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT);
    return info.si_pid != 0;
  });
  Result result{info.si_status + (info.si_code == CLD_EXITED ? 0 : 128),
                read_file(streams_ / "out"), read_file(streams_ / "err")};
  if (!ended) throw std::runtime_error("the program hung: " + result.out + result.err);
  return result;
}

Result run(const Words& command, const Words& environment) {
  return Process(command, environment).wait();
}

std::string built(const std::string& program) {
  // scripts/test-toolchains runs these tests on what another compiler built.
  const char* other = std::getenv("FIBERSCOPE_TEST_PROGRAMS");
  return (other != nullptr ? other : FIBERSCOPE_BIN_DIR) + ("/" + program);
}

std::string built_library(const std::string& file) { return FIBERSCOPE_LIB_DIR "/" + file; }

Result fiberscope(const Words& arguments, const Words& environment) {
  return run(Words{built("fiberscope")} + arguments, environment);
}

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

std::string read_file(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  return contents.str();
}

void write_file(const std::string& path, const std::string& contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

}  // namespace fiberscope::test
