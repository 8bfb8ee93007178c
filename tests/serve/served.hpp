// A program with a server beside it, as this folder's tests use them.
#pragma once

#include <cmath>
#include <thread>

#include "http.hpp"
#include "outside/outside.hpp"
#include "pprof_file.hpp"
#include "support/sanitized.hpp"

namespace fiberscope::test {

using namespace std::chrono_literals;

// Process::await_output() looks only at standard output.
inline Words with_errors_as_output(const Words& command) {
  return Words{"sh", "-c", R"(exec "$@" 2>&1)", "sh"} + command;
}

inline Words serving(pid_t pid) {
  return with_errors_as_output(
      {built("fiberscope"), "serve", "--pid", std::to_string(pid), "--listen", "127.0.0.1:0"});
}

inline Words under_run(const std::string& scenario, const Words& flags = {}) {
  return Words{built("fiberscope"), "run"} + flags + Words{"--", built("serve-host"), scenario};
}

// Whether it became true within half a minute.
inline bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  for (; !condition(); std::this_thread::sleep_for(50ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

inline pid_t child_of(pid_t parent) {
  return std::stoi(run({"pgrep", "-n", "-P", std::to_string(parent)}).out);
}

class Endpoint {
 public:
  explicit Endpoint(int listening_on) : port(listening_on) {}

  [[nodiscard]] Reply get(const std::string& target) const { return http_get(port, target); }
  [[nodiscard]] PprofFile profile(const std::string& name) const {
    return PprofFile(get("/debug/pprof/" + name).body);
  }
  [[nodiscard]] std::string metrics() const { return get("/metrics").body; }
  [[nodiscard]] std::string url() const { return "http://127.0.0.1:" + std::to_string(port); }

  int port;
};

// serve-host under `run --listen`.
class Served {
 public:
  explicit Served(const std::string& scenario, const Words& flags = {})
      : host(with_errors_as_output(under_run(scenario, Words{"--listen", "0"} + flags))),
        at(port_in(host.await_output("ready"))) {}

  void tell(int signal) {
    kill(host.pid(), signal);
    host.await_output("done");
  }

  Process host;
  const Endpoint at;
};

inline double cpu_ns_of(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  EXPECT_EQ(clock_getcpuclockid(pid, &clock), 0);
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

}  // namespace fiberscope::test
