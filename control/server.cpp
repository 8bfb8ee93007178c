#include "control/server.hpp"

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

void turn_away(int socket) {
  const std::string frame = encode_frame(Kind::kError, "it is another user's");
  send(socket, frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  close(socket);
}

}  // namespace

Server::Server(Service& service, bool has_own_descriptors)
    : service_(service),
      doors_{Door(Door::Way::kAbstractName, has_own_descriptors),
             Door(Door::Way::kUnlinkedFile, has_own_descriptors)} {
  if (doors_[0].error() != 0 && doors_[1].error() != 0) {
    throw UserError("cannot open the control socket: " +
                    std::generic_category().message(doors_[0].error()));
  }
}

Server::~Server() { conclude(); }

void Server::accept_some(const Door& door) {
  for (std::size_t tries = 0; tries < kMostClients; ++tries) {
    const int client = door.accept();
    if (client < 0) return;
    if (!door.admits(client)) {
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
    for (const Door& door : doors_) accept_some(door);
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
