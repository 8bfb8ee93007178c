#include "green/io.hpp"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "green/scheduler.hpp"

namespace green {
namespace {

// The handle lies on the task's stack, so the task wakes only when libuv has let go of it.
template <typename Handle>
void close_and_wake(Handle* handle) {
  uv_close(reinterpret_cast<uv_handle_t*>(handle),
           [](uv_handle_t* closed) { wake(*static_cast<Task*>(closed->data)); });
}

// errno is thread-local too: see this_worker() in scheduler.cpp.
[[gnu::noinline]] int last_error() {
  asm volatile("");
  return errno;
}

void check(bool succeeded, const char* what) {
  if (!succeeded) throw std::system_error(last_error(), std::generic_category(), what);
}

int open_socket() {
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  check(descriptor >= 0, "socket");
  return descriptor;
}

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

void sleep(std::chrono::milliseconds duration) {
  uv_timer_t timer;
  uv_timer_init(&this_loop(), &timer);
  timer.data = &this_task();
  uv_update_time(timer.loop);
  uv_timer_start(&timer, close_and_wake, static_cast<std::uint64_t>(duration.count()), 0);
  park("sleep", nullptr);
}

Socket Socket::listen(std::uint16_t port) {
  Socket socket(open_socket());
  const int yes = 1;
  setsockopt(socket.descriptor_, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  const sockaddr_in address = loopback(port);
  check(bind(socket.descriptor_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
        "bind");
  check(::listen(socket.descriptor_, SOMAXCONN) == 0, "listen");
  return socket;
}

Socket Socket::connect(std::uint16_t port) {
  Socket socket(open_socket());
  const sockaddr_in address = loopback(port);
  while (::connect(socket.descriptor_, reinterpret_cast<const sockaddr*>(&address),
                   sizeof address) != 0) {
    check(last_error() == EINPROGRESS || last_error() == EALREADY, "connect");
    socket.wait_for(UV_WRITABLE);
  }
  return socket;
}

Socket::~Socket() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::uint16_t Socket::port() const {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  getsockname(descriptor_, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

std::optional<Socket> Socket::accept() {
  for (;;) {
    const int accepted = accept4(descriptor_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted >= 0) return Socket(accepted);
    if (last_error() == EINVAL) return std::nullopt;
    wait_for(UV_READABLE);
  }
}

bool Socket::read(std::string& into) {
  std::array<char, 2048> block;
  for (;;) {
    const ssize_t count = recv(descriptor_, block.data(), block.size(), 0);
    if (count > 0) into.append(block.data(), static_cast<std::size_t>(count));
    if (count >= 0 || last_error() != EAGAIN) return count > 0;
    wait_for(UV_READABLE);
  }
}

bool Socket::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (last_error() == EAGAIN) {
      wait_for(UV_WRITABLE);
    } else {
      return false;
    }
  }
  return true;
}

void Socket::shut_down() { shutdown(descriptor_, SHUT_RDWR); }

void Socket::wait_for(int events) {
  uv_poll_t poll;
  uv_poll_init(&this_loop(), &poll, descriptor_);
  poll.data = &this_task();
  uv_poll_start(&poll, events, [](uv_poll_t* ready, int, int) { close_and_wake(ready); });
  park("socket", this);
}

}  // namespace green
