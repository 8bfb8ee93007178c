// An HTTP server that accepts and parses on worker 1, and computes on the other workers.
//
//   GET /primes/N    how many primes lie below N
//   GET /collatz/N   the longest Collatz sequence that starts below N
//   GET /sleep/N     answers after N milliseconds
#pragma once

#include <functional>

#include "green/channel.hpp"
#include "green/io.hpp"

namespace example {

inline constexpr unsigned kAcceptingWorker = 1;

class Server {
 public:
  // It must outlive green::run(). Throws std::system_error.
  explicit Server(std::uint16_t port) : listener_(green::Socket::listen(port)) {}

  [[nodiscard]] std::uint16_t port() const { return listener_.port(); }
  void start(unsigned workers);
  // Requests that have been accepted are still answered.
  void stop() { listener_.shut_down(); }

 private:
  using Job = std::function<void()>;

  void accept_connections();
  void serve(green::Socket& connection);
  std::optional<std::uint64_t> answer(std::string_view path);
  std::uint64_t compute(std::uint64_t (*function)(std::uint64_t), std::uint64_t argument);
  void run_jobs();
  void release();

  green::Socket listener_;
  green::Channel<Job> jobs_;
  unsigned users_ = 1;  // The acceptor and the connections, all of them on one worker.
};

}  // namespace example
