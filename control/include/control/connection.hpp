// A client's connection to the control socket of a process, wherever that process lives.
#pragma once

#include <chrono>

#include "control/protocol.hpp"

namespace fiberscope::control {

// Its members throw UserError, with a message that names the process.
class Connection {
 public:
  // `pid` is the id that the process has here.
  explicit Connection(pid_t pid);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  [[nodiscard]] bool found_nobody() const { return error_ == ECONNREFUSED; }
  void send_request(Kind kind, std::string_view payload) const;
  void send_byte(Kind kind) const;
  void stop_sending() const;

  // Nothing if none came in that time, or ever will. It is valid until the next call.
  std::optional<Frame> next_frame(std::chrono::milliseconds patience);
  [[nodiscard]] bool has_hung_up() const { return has_hung_up_; }
  // Applies a frame of kData or kHeader, and throws for kError.
  void take(const Frame& frame, std::string& recording) const;
  [[noreturn]] void fail(const std::string& what) const;

 private:
  int try_address(const Address& address);

  pid_t pid_;
  int socket_ = -1;
  int error_ = ECONNREFUSED;
  bool has_hung_up_ = false;
  std::string received_;
  std::size_t taken_ = 0;  // Of those bytes.
};

}  // namespace fiberscope::control
