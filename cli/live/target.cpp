#include "target.hpp"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>

namespace fiberscope {
namespace {

namespace fs = std::filesystem;

std::vector<pid_t> children_of(pid_t wanted) {
  std::vector<pid_t> children;
  std::error_code ignored;
  for (const auto& process : fs::directory_iterator("/proc", ignored)) {
    std::ifstream status(process.path() / "status");
    pid_t parent = 0;
    for (std::string word; parent == 0 && status >> word;) {
      if (word == "PPid:" && status >> parent) break;
    }
    const pid_t pid = std::atoi(process.path().filename().c_str());
    if (pid > 0 && parent == wanted) children.push_back(pid);
  }
  return children;
}

bool is_this_command(pid_t pid) {
  std::error_code ignored;
  return fs::equivalent(fmt::format("/proc/{}/exe", pid), "/proc/self/exe", ignored);
}

}  // namespace

pid_t find_target(pid_t pid) {
  if (pid <= 0 || !fs::exists(fmt::format("/proc/{}", pid))) {
    throw UserError(fmt::format("there is no process {}", pid));
  }
  if (control::is_listening(pid)) return pid;
  if (is_this_command(pid)) {
    for (const pid_t child : children_of(pid)) {
      if (control::is_listening(child)) return child;
    }
  }
  throw UserError(fmt::format(
      "process {} has no fiberscope in it. Start it with `fiberscope run -- PROGRAM`, or link the "
      "library and call fiberscope_serve(). If it is in a container, run this command there",
      pid));
}

std::string take_snapshot(pid_t pid) {
  return control::ask(find_target(pid), {.settings = {.all_tasks = true, .markers = false}});
}

std::function<bool()> catch_interrupts() {
  static volatile std::sig_atomic_t interrupted = 0;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { interrupted = 1; });
  return [] { return interrupted != 0; };
}

}  // namespace fiberscope
