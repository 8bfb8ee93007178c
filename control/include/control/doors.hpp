// A socket on which a process listens for clients, and the rule on who may come in by it.
#pragma once

#include <cstdint>

namespace fiberscope::control {

class Door {
 public:
  // The name can be reached only from the same network namespace, and a process of another PID
  // namespace may have taken it. The file needs a folder to be made in, and a client that may look
  // at the process's descriptors in /proc.
  enum class Way : std::uint8_t { kAbstractName, kUnlinkedFile };

  // `has_own_descriptors` if the program cannot close this thread's files.
  Door(Way way, bool has_own_descriptors);
  Door(const Door&) = delete;
  Door& operator=(const Door&) = delete;
  ~Door();

  // Zero if it is open, or else an errno value.
  [[nodiscard]] int error() const { return error_; }
  // Negative if nobody is waiting.
  [[nodiscard]] int accept() const;
  // Whether the client is of the process's own user, or root.
  [[nodiscard]] bool admits(int client) const;

 private:
  struct Held {
    int descriptor = -1;
    std::uint64_t inode = 0;
  };

  static Held hold(int descriptor);
  bool bind_in(const char* folder);
  [[nodiscard]] bool still_ours(Held held) const;

  bool has_own_descriptors_;
  Held socket_;
  Held file_;
  bool is_private_file_ = false;
  int error_ = 0;
};

}  // namespace fiberscope::control
