#include "client.hpp"

#include <array>
#include <random>

#include "green/io.hpp"

namespace example {
namespace {

bool fetch(std::uint16_t port, const std::string& path) {
  green::Socket socket = green::Socket::connect(port);
  socket.write("GET " + path + " HTTP/1.0\r\n\r\n");
  std::string response;
  while (socket.read(response)) {
  }
  return response.starts_with("HTTP/1.0 200");
}

}  // namespace

unsigned send_requests(std::uint16_t port, unsigned seed,
                       std::chrono::steady_clock::time_point deadline) {
  constexpr std::array kPaths = {"/primes/20000", "/primes/5000", "/collatz/3000", "/sleep/10"};
  std::mt19937 random(seed);
  unsigned answered = 0;
  while (std::chrono::steady_clock::now() < deadline) {
    answered += fetch(port, kPaths.at(random() % kPaths.size())) ? 1 : 0;
    green::sleep(std::chrono::milliseconds(random() % 16));
  }
  return answered;
}

}  // namespace example
