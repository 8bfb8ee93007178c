// How a live process is asked for a recording. See docs/format.md.
//
// The client sends one request, and may later shut down its sending side to end the recording
// early. The process answers in frames, and then closes the socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "recording/settings.hpp"

namespace fiberscope::control {

struct Address {
  explicit Address(pid_t pid) noexcept;
  [[nodiscard]] const sockaddr* get() const noexcept {
    return reinterpret_cast<const sockaddr*>(&name);
  }

  sockaddr_un name{};
  socklen_t size = 0;
};

enum class Kind : char {
  kRequest = '?',
  // These three have no payload, and concern the recording that the process makes for itself.
  kSnapshot = 's',
  kPause = 'p',
  kResume = 'r',
  kDone = 'K',    // It ends the answer to each of them.
  kData = 'D',    // The file's next bytes.
  kHeader = 'H',  // To replace its first.
  kError = 'E',
};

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
