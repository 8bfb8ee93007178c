// How a live process is asked for a recording. See docs/format.md.
//
// The client sends one request, and may later shut down its sending side to end the recording
// early. The process answers in frames, and then closes the socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "recording/settings.hpp"

namespace fiberscope::control {

// The process also listens on a file that it has unlinked, and whose name began with this. That one
// is reached through /proc, from any namespace.
inline constexpr std::string_view kSocketFilePrefix = ".fiberscope-socket-";

struct Address {
  // In the abstract namespace, by the id that the process has for itself.
  explicit Address(pid_t pid) noexcept;
  explicit Address(std::string_view path) noexcept;
  [[nodiscard]] const sockaddr* get() const noexcept {
    return reinterpret_cast<const sockaddr*>(&name);
  }

  sockaddr_un name{};
  socklen_t size = 0;
};

enum class Kind : char {
  kRequest = '?',
  // As kRequest, but each time the client then sends the byte kCut, the recording is finished, an
  // empty frame of that kind follows, and the recording goes on as a rolled file does.
  kStream = 'S',
  kCut = 'C',
  // These three have no payload, and concern the recording that the process makes for itself.
  kSnapshot = 's',
  kPause = 'p',
  kResume = 'r',
  kDone = 'K',    // It ends the answer to each of them.
  kData = 'D',    // The file's next bytes.
  kHeader = 'H',  // To replace its first.
  kError = 'E',
};

// The refusal of a frame that the process does not know.
inline constexpr const char* kNoRequest = "that is no request";

struct Frame {
  // "FSC", the kind, and the payload's size as four bytes.
  static constexpr std::size_t kOverhead = 8;
  Kind kind;
  std::string_view payload;
};
std::string encode_frame(Kind kind, std::string_view payload);
// Whether these can be the first bytes of a frame.
bool may_be_frame(std::string_view bytes) noexcept;
// The frame that `bytes` begins with, if it is whole.
std::optional<Frame> first_frame(std::string_view bytes) noexcept;

using Request = ControlRequest;

}  // namespace fiberscope::control
