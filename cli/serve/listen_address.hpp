// Where the HTTP server listens. Each function throws UserError.
#pragma once

#include <string>

#include "recording/events.hpp"

namespace fiberscope {

struct ListenAddress {
  std::string host = "127.0.0.1";
  std::string port = "6060";
};

// "HOST:PORT", "[::1]:PORT", the same as a URL, or a port of loopback.
ListenAddress parse_listen_address(const std::string& text);

struct PortInUse : UserError {
  using UserError::UserError;
};
// Returns the socket.
int listen_on(const ListenAddress& address);
// "http://127.0.0.1:6060", with the port that the kernel chose for zero.
std::string url_of(int socket);

}  // namespace fiberscope
