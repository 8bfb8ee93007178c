#include "finder_client.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>
#include <span>

#include "stackwalk/processor.hpp"

namespace fiberscope {
namespace {

// By system call: a fiber runtime may have put its own in place of the C library's functions, and
// has not been started yet.
class FinderConnection {
 public:
  FinderConnection() : socket_(syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {}
  FinderConnection(const FinderConnection&) = delete;
  FinderConnection& operator=(const FinderConnection&) = delete;
  ~FinderConnection() {
    if (socket_ >= 0) syscall(SYS_close, socket_);
  }

  // Once the finder is gone, anyone can take its name.
  [[nodiscard]] bool open(const finder::Contact& contact) const {
    const timeval limit{.tv_sec = 10};
    for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
      syscall(SYS_setsockopt, socket_, SOL_SOCKET, option, &limit, sizeof limit);
    }
    const sockaddr_un address = contact.address();
    ucred peer{};
    socklen_t size = sizeof peer;
    return TEMP_FAILURE_RETRY(syscall(SYS_connect, socket_, &address, sizeof address)) == 0 &&
           syscall(SYS_getsockopt, socket_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == contact.user;
  }

  [[nodiscard]] bool send(finder::Query query, int file) const {
    iovec data{&query, sizeof query};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
    msghdr message{.msg_iov = &data,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
    return TEMP_FAILURE_RETRY(syscall(SYS_sendmsg, socket_, &message, MSG_NOSIGNAL)) ==
           sizeof query;
  }

  template <typename T>
  [[nodiscard]] bool receive(std::span<T> items) const {
    for (auto rest = std::as_writable_bytes(items); !rest.empty();) {
      const long got = TEMP_FAILURE_RETRY(syscall(SYS_read, socket_, rest.data(), rest.size()));
      if (got <= 0) return false;
      rest = rest.subspan(static_cast<std::size_t>(got));
    }
    return true;
  }

 private:
  long socket_;
};

}  // namespace

Findings ask_finder(const finder::Contact& contact, int file) {
  // A finder that hangs must not hold up every load in turn.
  static constinit bool has_timed_out = false;
  if (has_timed_out) return {.failure = "the command's search did not answer"};
  if (finder::seccomp_filters() > contact.seccomp_filters) {
    return {.failure = "it was loaded under a seccomp filter, which may not allow a socket"};
  }
  const FinderConnection connection;
  if (!connection.open(contact)) {
    return {.failure = "the command had ended, or was in another namespace, when it was loaded"};
  }
  finder::Answer answer;
  Findings findings;
  errno = 0;
  if (connection.send({.key = contact.key, .machine = processor::kElfMachine}, file) &&
      connection.receive(std::span(&answer, 1))) {
    findings.sites.resize(answer.sites);
    findings.tables.resize(answer.table_bytes);
    findings.tables_address = answer.tables_address;
    if (connection.receive(std::span(findings.sites)) &&
        connection.receive(std::span(findings.tables))) {
      return findings;
    }
  }
  has_timed_out = errno == EAGAIN;
  return {.failure = "the command's search did not answer"};
}

}  // namespace fiberscope
