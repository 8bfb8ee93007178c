#include "server.hpp"

#include <algorithm>
#include <charconv>
#include <fiberscope/markers.hpp>
#include <memory>

#include "faults.hpp"

namespace example {
namespace {

bool is_prime(std::uint64_t number) {
  for (std::uint64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

std::uint64_t count_primes(std::uint64_t limit) {
  std::uint64_t count = 0;
  for (std::uint64_t number = 2; number < limit; ++number) count += is_prime(number) ? 1 : 0;
  return count;
}

std::uint64_t longest_collatz(std::uint64_t limit) {
  std::uint64_t longest = 0;
  for (std::uint64_t start = 1; start < limit; ++start) {
    std::uint64_t length = 1;
    for (std::uint64_t n = start; n != 1; ++length) n = n % 2 == 0 ? n / 2 : 3 * n + 1;
    longest = std::max(longest, length);
  }
  return longest;
}

// Empty if the client sent no whole request.
std::string read_path(green::Socket& connection) {
  constexpr std::size_t kLongestRequest = 8192;
  constexpr std::string_view kMethod = "GET ";
  std::string request;
  while (request.find("\r\n\r\n") == std::string::npos) {
    if (request.size() > kLongestRequest || !connection.read(request)) return {};
  }
  if (!request.starts_with(kMethod)) return {};
  return request.substr(kMethod.size(), request.find(' ', kMethod.size()) - kMethod.size());
}

}  // namespace

void Server::start(unsigned workers) {
  green::spawn({.name = "acceptor", .pinned_to = kAcceptingWorker},
               [this] { accept_connections(); });
  for (unsigned worker = 0; worker < workers; ++worker) {
    if (worker == kAcceptingWorker) continue;
    green::spawn({.name = "compute", .pinned_to = worker}, [this] { run_jobs(); });
  }
}

void Server::accept_connections() {
  while (auto accepted = listener_.accept()) {
    ++users_;
    green::spawn({.name = "connection", .pinned_to = kAcceptingWorker},
                 [this, connection = std::make_shared<green::Socket>(std::move(*accepted))] {
                   serve(*connection);
                   release();
                 });
  }
  release();
}

void Server::release() {
  if (--users_ == 0) jobs_.close();
}

void Server::serve(green::Socket& connection) {
  const auto value = answer(read_path(connection));
  log_request();
  connection.write(value ? "HTTP/1.0 200 OK\r\n\r\n" + std::to_string(*value) + "\n"
                         : "HTTP/1.0 404 Not Found\r\n\r\n");
}

std::optional<std::uint64_t> Server::answer(std::string_view path) {
  constexpr std::uint64_t kLargest = 10'000'000;
  const std::string_view route = path.substr(0, path.rfind('/') + 1);
  const fiberscope::Label label("route", std::string(route));
  std::uint64_t number = 0;
  std::from_chars(path.begin() + route.size(), path.end(), number);
  if (number > kLargest) return std::nullopt;
  if (route == "/primes/") return compute(count_primes, number);
  if (route == "/collatz/") return compute(longest_collatz, number);
  if (route != "/sleep/") return std::nullopt;
  green::sleep(std::chrono::milliseconds(number));
  return number;
}

std::uint64_t Server::compute(std::uint64_t (*function)(std::uint64_t), std::uint64_t argument) {
  green::Channel<std::uint64_t> result;
  jobs_.send([&] { result.send(function(argument)); });
  return *result.receive();
}

void Server::run_jobs() {
  while (const auto job = jobs_.receive()) {
    (*job)();
    green::yield();
  }
}

}  // namespace example
