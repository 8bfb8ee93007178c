#include "listen_address.hpp"

#include <fmt/format.h>
#include <netdb.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <memory>

#include "../failure.hpp"

namespace fiberscope {
namespace {

// Negative if it cannot be had, with errno set.
int try_to_listen(const addrinfo& address) {
  const int listener = socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  const int on = 1;
  if (listener < 0) return -1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(listener, address.ai_addr, address.ai_addrlen) == 0 && listen(listener, 128) == 0) {
    return listener;
  }
  const int error = errno;
  close(listener);
  errno = error;
  return -1;
}

}  // namespace

ListenAddress parse_listen_address(const std::string& text) {
  std::string_view rest = text;
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(" \t")));
  rest = rest.substr(0, rest.find_last_not_of(" \t\r\n/") + 1);
  if (rest.starts_with("https://"))
    throw UserError("it serves plain HTTP; put a proxy in front for TLS");
  if (rest.starts_with("http://")) rest.remove_prefix(std::size("http://") - 1);

  const std::size_t colon = rest.rfind(':');
  ListenAddress address{.port = std::string(rest.substr(colon + 1))};
  std::uint16_t port = 0;
  const char* last = address.port.data() + address.port.size();
  if (const auto [end, error] = std::from_chars(address.port.data(), last, port);
      error != std::errc() || end != last) {
    throw UserError("expected HOST:PORT, with a port up to 65535");
  }
  if (colon == std::string_view::npos) return address;
  // To Go this means every address, and a profile is not for everyone.
  if (colon == 0) {
    throw UserError(fmt::format(
        "say which host: 127.0.0.1:{0} for this machine alone, or 0.0.0.0:{0} for any", port));
  }
  const bool has_brackets = rest.starts_with('[') && rest[colon - 1] == ']';
  address.host = has_brackets ? rest.substr(1, colon - 2) : rest.substr(0, colon);
  if (!has_brackets && address.host.find(':') != std::string::npos) {
    throw UserError("an IPv6 address goes in brackets, as in [::1]:6060");
  }
  // The resolver may give ::1 first, which fewer clients try.
  if (address.host == "localhost") address.host = ListenAddress().host;
  return address;
}

int listen_on(const ListenAddress& address) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const std::string failure = fmt::format("cannot listen on {}:{}: ", address.host, address.port);
  if (const int error = getaddrinfo(address.host.c_str(), address.port.c_str(), &wanted, &found)) {
    throw UserError(failure + gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  const int listener = try_to_listen(*found);
  if (listener >= 0) return listener;
  if (errno == EADDRINUSE) throw PortInUse(failure + errno_text());
  throw UserError(failure + errno_text() + "; choose another with --listen");
}

std::string url_of(int socket) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  getnameinfo(reinterpret_cast<sockaddr*>(&address), size, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return address.ss_family == AF_INET6 ? fmt::format("http://[{}]:{}", host.data(), port.data())
                                       : fmt::format("http://{}:{}", host.data(), port.data());
}

}  // namespace fiberscope
