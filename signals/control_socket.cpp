#include "signals/control_socket.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace fiberscope {
namespace {

using namespace std::chrono_literals;

// The listener sleeps on a semaphore, which threads with other descriptor tables can post. So it
// looks at the socket now and then, instead of waiting on it.
constexpr auto kBetweenAccepts = 100ms;
constexpr std::size_t kMostGuests = 16;

std::uint64_t inode_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

bool is_welcome(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || peer.uid == 0);
}

void turn_away(int socket) {
  const std::string frame = control::encode_frame(control::Kind::kError, "it is another user's");
  send(socket, frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  close(socket);
}

}  // namespace

ControlSocket::ControlSocket() {
  listener_->call([&] {
    listen_on_own_name();
    listener_->add(*this);
  });
}

ControlSocket::~ControlSocket() {
  listener_->call([&] {
    conclude();
    if (still_ours()) close(socket_);
    listener_->remove(*this);
  });
}

void ControlSocket::listen_on_own_name() {
  const control::Address address(getpid());
  socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (bind(socket_, address.get(), address.size) != 0 || listen(socket_, 64) != 0) {
    const int error = errno;
    close(socket_);
    throw UserError("cannot open the control socket: " + std::generic_category().message(error));
  }
  inode_ = inode_of(socket_);
}

// Where the listener has no descriptor table of its own, the program may have closed the socket
// and be using its number.
bool ControlSocket::still_ours() const {
  return listener_->has_own_descriptors() || inode_of(socket_) == inode_;
}

void ControlSocket::accept_some() {
  for (std::size_t tries = 0; tries < kMostGuests && still_ours(); ++tries) {
    const int client = accept4(socket_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client < 0) return;
    if (!is_welcome(client)) {
      turn_away(client);
      continue;
    }
    // Clients that say nothing must not keep out one that will.
    if (guests_.size() == kMostGuests) {
      const auto silent = std::ranges::find(guests_, false, &Guest::has_asked);
      if (silent == guests_.end()) return static_cast<void>(close(client));
      guests_.erase(silent);
    }
    guests_.emplace_back(client, *listener_);
  }
}

// Seat 0 is the Profiler's.
std::optional<std::size_t> ControlSocket::free_seat() const {
  for (std::size_t seat = 1; seat < kSeats; ++seat) {
    if (std::ranges::none_of(guests_, [&](const Guest& guest) { return guest.holds(seat); })) {
      return seat;
    }
  }
  return std::nullopt;
}

Clock::time_point ControlSocket::work() noexcept try {
  if (const Clock::time_point now = Clock::now(); now >= next_accept_) {
    next_accept_ = now + kBetweenAccepts;
    accept_some();
  }
  Clock::time_point due = next_accept_;
  for (auto guest = guests_.begin(); guest != guests_.end();) {
    const auto next = guest->work(free_seat());
    due = std::min(due, next.value_or(due));
    guest = next ? std::next(guest) : guests_.erase(guest);
  }
  return due;
} catch (const std::exception&) {
  // Out of memory. The clients see the end of what they were sent.
  guests_.clear();
  return next_accept_;
}

void ControlSocket::conclude() noexcept {
  try {
    for (Guest& guest : guests_) guest.conclude();
  } catch (const std::exception&) {
    // They are closed either way.
  }
  guests_.clear();
}

}  // namespace fiberscope
