#include "control/connection.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

#include "base/proc_files.hpp"

namespace fiberscope::control {
namespace {

namespace fs = std::filesystem;

// The listener has a table of descriptors of its own. It is among the first threads as a rule.
std::vector<std::string> socket_files_of(pid_t pid) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator thread(process_folder(pid) + "/task", error), end;
       !error && thread != end && files.empty(); thread.increment(error)) {
    std::string name;
    if (!std::getline(std::ifstream(thread->path() / "comm"), name) || name != "fiberscope")
      continue;
    std::error_code closed;
    for (fs::directory_iterator file(thread->path() / "fd", closed); !closed && file != end;
         file.increment(closed)) {
      std::error_code ignored;
      if (fs::read_symlink(*file, ignored).filename().native().starts_with(kSocketFilePrefix)) {
        files.push_back(file->path());
      }
    }
  }
  return files;
}

}  // namespace

Connection::Connection(pid_t pid) : pid_(pid) {
  for (const std::string& file : socket_files_of(pid)) {
    error_ = try_address(Address(file));
    if (error_ == 0) return;
  }
  const pid_t own_id = pid_in_own_namespace(process_folder(pid)).value_or(pid);
  error_ = try_address(Address(own_id));
  // In another PID namespace, the name is rightly another process's.
  if (error_ == EADDRINUSE && own_id != pid) error_ = ECONNREFUSED;
}

Connection::~Connection() { close(socket_); }

// Returns zero or an errno value.
int Connection::try_address(const Address& address) {
  if (socket_ >= 0) close(socket_);
  socket_ = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connect(socket_, address.get(), address.size) != 0) return errno;
  // Any process can bind an abstract name, so the peer's pid is checked.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket_, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return EADDRINUSE;
  // Zero is a process that cannot be seen from here, and has that id in its own container.
  return peer.pid == pid_ ? 0 : peer.pid == 0 ? ECONNREFUSED : EADDRINUSE;
}

void Connection::send_request(Kind kind, std::string_view payload) const {
  if (error_ == EADDRINUSE) fail("is not the one that holds its socket");
  if (error_ != 0) fail("cannot be reached: " + std::generic_category().message(error_));
  const std::string frame = encode_frame(kind, payload);
  // If it has refused already, the reason is there to be read.
  send(socket_, frame.data(), frame.size(), MSG_NOSIGNAL);
}

void Connection::send_byte(Kind kind) const { send(socket_, &kind, 1, MSG_NOSIGNAL); }

void Connection::stop_sending() const { shutdown(socket_, SHUT_WR); }

std::optional<Frame> Connection::next_frame(std::chrono::milliseconds patience) {
  for (;;) {
    if (const auto frame = first_frame(std::string_view(received_).substr(taken_))) {
      taken_ += Frame::kOverhead + frame->payload.size();
      return frame;
    }
    received_.erase(0, std::exchange(taken_, 0));
    pollfd readable{socket_, POLLIN, 0};
    if (has_hung_up_ || poll(&readable, 1, static_cast<int>(patience.count())) <= 0) {
      return std::nullopt;
    }
    std::array<char, 65536> block;
    const ssize_t count = recv(socket_, block.data(), block.size(), 0);
    has_hung_up_ = count <= 0;
    if (count > 0) received_.append(block.data(), static_cast<std::size_t>(count));
  }
}

void Connection::take(const Frame& frame, std::string& recording) const {
  if (frame.kind == Kind::kError) fail("refuses: " + std::string(frame.payload));
  if (frame.kind == Kind::kData) recording += frame.payload;
  if (frame.kind == Kind::kHeader) recording.replace(0, frame.payload.size(), frame.payload);
}

void Connection::fail(const std::string& what) const {
  throw UserError("process " + std::to_string(pid_) + " " + what);
}

}  // namespace fiberscope::control
