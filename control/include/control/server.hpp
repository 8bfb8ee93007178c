// Lets the process's own user, and root, ask for recordings over a Unix socket.
//
// One thread makes it, calls it and destroys it. No call blocks.
#pragma once

#include <list>

#include "control/client.hpp"
#include "control/doors.hpp"

namespace fiberscope::control {

class Server {
 public:
  // `has_own_descriptors` if the program cannot close this thread's files. Throws UserError.
  Server(Service& service, bool has_own_descriptors);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  // Returns when it next has something to do. It may be called sooner.
  TimePoint work() noexcept;
  // Ends every client's recording, and closes its connection.
  void conclude() noexcept;

 private:
  void accept_some(const Door& door);

  Service& service_;
  std::array<Door, 2> doors_;
  TimePoint next_accept_;
  std::list<Client> clients_;
};

}  // namespace fiberscope::control
