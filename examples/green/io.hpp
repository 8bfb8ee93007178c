// Waits that park the task and leave its worker free: time, and TCP on the loopback address.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace green {

void sleep(std::chrono::milliseconds duration);

// One task at a time may wait on a socket.
class Socket {
 public:
  // These two throw std::system_error. Port 0 means any that is free.
  static Socket listen(std::uint16_t port);
  static Socket connect(std::uint16_t port);

  Socket(Socket&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~Socket();

  [[nodiscard]] std::uint16_t port() const;
  // Nothing after shut_down().
  std::optional<Socket> accept();
  // Appends what has arrived. False at the end of the stream.
  bool read(std::string& into);
  // False if the peer is gone.
  bool write(std::string_view bytes);
  // Any task may call it, to end another's wait.
  void shut_down();

 private:
  explicit Socket(int descriptor) : descriptor_(descriptor) {}
  void wait_for(int events);

  int descriptor_;
};

}  // namespace green
