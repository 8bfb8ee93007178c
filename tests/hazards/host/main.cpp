#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <map>
#include <thread>
#include <vector>

#include "scenario.hpp"

namespace workload {
namespace {

std::map<std::string, Scenario>& scenarios() {
  static std::map<std::string, Scenario> all;
  return all;
}

}  // namespace

bool add_scenario(const char* name, Scenario scenario) {
  return scenarios().emplace(name, scenario).second;
}

void fail(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: not true: %s (errno %d)\n", file, line, condition, errno);
  _exit(99);
}

void on_threads(unsigned count, const std::function<void(unsigned)>& body) {
  std::vector<std::jthread> threads;
  for (unsigned index = 0; index < count; ++index) threads.emplace_back(body, index);
}

std::string library_path(const std::string& file) { return FIBERSCOPE_LIB_DIR "/" + file; }

long status_field(const std::string& name) {
  std::ifstream status("/proc/self/status");
  long value = -1;
  for (std::string word; status >> word;) {
    if (word == name + ":") status >> value;
  }
  return value;
}

const std::atomic<bool>& announce_ready(const std::string& more) {
  static std::atomic<bool> told = false;
  std::signal(SIGUSR1, [](int) { told = true; });
  std::printf("ready %d %s\n", getpid(), more.c_str());
  std::fflush(stdout);
  return told;
}

}  // namespace workload

int main(int argc, char** argv) {
  REQUIRE(argc > 1);
  workload::scenarios().at(argv[1])(argc > 2 ? argv[2] : "");
}
