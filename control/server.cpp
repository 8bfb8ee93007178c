#include "control/server.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

namespace fiberscope::control {
namespace {

using namespace std::chrono_literals;

// The listener sleeps on a semaphore, which threads with other descriptor tables can post. So it
// looks at the socket now and then, instead of waiting on it.
constexpr auto kBetweenAccepts = 100ms;
// Four may record at once. The rest leaves room for those that are only told so.
constexpr std::size_t kMostClients = 16;

std::uint64_t inode_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

bool is_same_user_or_root(int socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || peer.uid == 0);
}

void turn_away(int socket) {
  const std::string frame = encode_frame(Kind::kError, "it is another user's");
  send(socket, frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  close(socket);
}

}  // namespace

Server::Server(Service& service, bool has_own_descriptors)
    : service_(service),
      has_own_descriptors_(has_own_descriptors),
      socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const Address address(getpid());
  if (bind(socket_, address.get(), address.size) != 0 || listen(socket_, 64) != 0) {
    const int error = errno;
    close(socket_);
    throw UserError("cannot open the control socket: " + std::generic_category().message(error));
  }
  inode_ = inode_of(socket_);
}

Server::~Server() {
  conclude();
  if (still_ours()) close(socket_);
}

// Where this thread has no descriptor table of its own, the program may have closed the socket
// and be using its number.
bool Server::still_ours() const { return has_own_descriptors_ || inode_of(socket_) == inode_; }

void Server::accept_some() {
  for (std::size_t tries = 0; tries < kMostClients && still_ours(); ++tries) {
    const int client = accept4(socket_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client < 0) return;
    if (!is_same_user_or_root(client)) {
      turn_away(client);
      continue;
    }
    // Clients that say nothing must not keep out one that will.
    if (clients_.size() == kMostClients) {
      const auto silent = std::ranges::find(clients_, false, &Client::has_asked);
      if (silent == clients_.end()) return static_cast<void>(close(client));
      clients_.erase(silent);
    }
    clients_.emplace_back(client, service_);
  }
}

TimePoint Server::work() noexcept try {
  if (const TimePoint now = TimePoint::clock::now(); now >= next_accept_) {
    next_accept_ = now + kBetweenAccepts;
    accept_some();
  }
  TimePoint due = next_accept_;
  for (auto client = clients_.begin(); client != clients_.end();) {
    const auto next = client->work();
    due = std::min(due, next.value_or(due));
    client = next ? std::next(client) : clients_.erase(client);
  }
  return due;
} catch (const std::exception&) {
  // Out of memory. The clients see the end of what they were sent.
  clients_.clear();
  return next_accept_;
}

void Server::conclude() noexcept {
  try {
    for (Client& client : clients_) client.conclude();
  } catch (const std::exception&) {
    // They are closed either way.
  }
  clients_.clear();
}

}  // namespace fiberscope::control
