#include "control/ask.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <system_error>

namespace fiberscope::control {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A process sends something ten times a second, but walks a million tasks in one go.
constexpr auto kLongestSilence = 10s;

class Connection {
 public:
  explicit Connection(pid_t pid) : process_("process " + std::to_string(pid)) {
    const Address address(pid);
    error_ = connect(socket_, address.get(), address.size) == 0 ? 0 : errno;
    ucred peer{};
    socklen_t size = sizeof peer;
    // Any process can bind an abstract name, so the peer's pid is checked.
    const bool known =
        error_ == 0 && getsockopt(socket_, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    if (error_ == 0 && (!known || peer.pid != pid)) error_ = EADDRINUSE;
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { close(socket_); }

  [[nodiscard]] bool found_nobody() const { return error_ == ECONNREFUSED; }

  void send_request(Kind kind, std::string_view payload) {
    if (error_ == EADDRINUSE) fail("is not the one that holds its socket");
    if (error_ != 0) fail("cannot be reached: " + std::generic_category().message(error_));
    const std::string frame = encode_frame(kind, payload);
    // If it has refused already, the reason is there to be read.
    send(socket_, frame.data(), frame.size(), MSG_NOSIGNAL);
  }

  std::string receive(const std::function<bool()>& enough) {
    std::string recording;
    std::string pending;
    for (Clock::time_point heard = Clock::now();;) {
      if (enough && enough()) shutdown(socket_, SHUT_WR);
      pollfd readable{socket_, POLLIN, 0};
      if (poll(&readable, 1, 100) <= 0) {
        if (Clock::now() - heard < kLongestSilence) continue;
        if (recording.empty()) fail("does not answer; it may be stopped");
        return recording;
      }
      std::array<char, 65536> block;
      const ssize_t count = recv(socket_, block.data(), block.size(), 0);
      if (count <= 0 && recording.empty()) fail("hung up without an answer");
      if (count <= 0) return recording;
      heard = Clock::now();
      pending.append(block.data(), static_cast<std::size_t>(count));
      while (const auto frame = first_frame(pending)) {
        if (frame->kind == Kind::kDone) return recording;
        take(*frame, recording);
        pending.erase(0, Frame::kOverhead + frame->payload.size());
      }
    }
  }

 private:
  [[noreturn]] void fail(const std::string& what) const { throw UserError(process_ + " " + what); }

  void take(const Frame& frame, std::string& recording) const {
    if (frame.kind == Kind::kError) fail("refuses: " + std::string(frame.payload));
    if (frame.kind == Kind::kData) recording += frame.payload;
    if (frame.kind == Kind::kHeader) recording.replace(0, frame.payload.size(), frame.payload);
  }

  std::string process_;
  int socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  int error_ = 0;
};

}  // namespace

bool is_listening(pid_t pid) { return !Connection(pid).found_nobody(); }

std::string ask(pid_t pid, const Request& request, const std::function<bool()>& enough) {
  Connection connection(pid);
  connection.send_request(Kind::kRequest, request.encode());
  return connection.receive(enough);
}

std::string command(pid_t pid, Kind kind) {
  Connection connection(pid);
  connection.send_request(kind, {});
  return connection.receive(nullptr);
}

}  // namespace fiberscope::control
