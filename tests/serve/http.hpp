// An HTTP client for loopback that sends whatever it is given.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <sstream>
#include <string>

namespace fiberscope::test {

struct Reply {
  int status = 0;  // Zero if there was none.
  std::string headers;
  std::string body;
};

inline sockaddr_in loopback(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
}

// One that nothing listens on, unless another test takes it meanwhile.
inline int free_port() {
  const int trial = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  const bool has_one = bind(trial, reinterpret_cast<sockaddr*>(&address), size) == 0 &&
                       getsockname(trial, reinterpret_cast<sockaddr*>(&address), &size) == 0;
  close(trial);
  return has_one ? ntohs(address.sin_port) : 0;
}

class HttpClient {
 public:
  explicit HttpClient(int port) {
    const timeval patience{.tv_sec = 60};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    const sockaddr_in address = loopback(port);
    is_connected_ =
        connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient() { close(socket_); }

  [[nodiscard]] bool is_connected() const { return is_connected_; }
  void send_bytes(const std::string& bytes) const {
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  void ask(const std::string& target) const { send_bytes("GET " + target + " HTTP/1.0\r\n\r\n"); }

  [[nodiscard]] Reply reply() const {
    std::string all;
    std::array<char, 65536> block{};
    // With a time limit, even the end of another thread's child can cut the call short.
    const auto receive = [&] {
      return TEMP_FAILURE_RETRY(recv(socket_, block.data(), block.size(), 0));
    };
    for (ssize_t count = 0; (count = receive()) > 0;) {
      all.append(block.data(), static_cast<std::size_t>(count));
    }
    const std::size_t gap = all.find("\r\n\r\n");
    if (gap == std::string::npos) return {};
    return {std::stoi(all.substr(all.find(' '), 4)), all.substr(0, gap), all.substr(gap + 4)};
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  bool is_connected_ = false;
};

inline Reply http_get(int port, const std::string& target) {
  const HttpClient client(port);
  client.ask(target);
  return client.reply();
}

// The port in the line that `serve` prints.
inline int port_in(const std::string& output) {
  const std::string before = "at http://127.0.0.1:";
  return std::stoi(output.substr(output.find(before) + before.size()));
}

// The sum of the series that begin with `name` and have `label` in them.
inline double metric(const std::string& text, const std::string& name,
                     const std::string& label = "") {
  double sum = 0;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("fiberscope_" + name) && line.find(label) != std::string::npos) {
      sum += std::stod(line.substr(line.rfind(' ')));
    }
  }
  return sum;
}

}  // namespace fiberscope::test
