// Lets the process's own user, and root, ask for recordings over a Unix socket.
#pragma once

#include <list>

#include "signals/guest.hpp"

namespace fiberscope {

class ControlSocket final : Duty {
 public:
  // Throws UserError.
  ControlSocket();
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

 private:
  Clock::time_point work() noexcept override;
  void conclude() noexcept override;
  void listen_on_own_name();
  void accept_some();
  [[nodiscard]] bool still_ours() const;
  [[nodiscard]] std::optional<std::size_t> free_seat() const;

  std::shared_ptr<Listener> listener_ = Listener::shared();
  int socket_ = -1;
  std::uint64_t inode_ = 0;
  Clock::time_point next_accept_;
  std::list<Guest> guests_;
};

}  // namespace fiberscope
