#include "control/protocol.hpp"

#include <charconv>
#include <cstring>

namespace fiberscope::control {
namespace {

constexpr std::string_view kMagic = "FSC";

}  // namespace

// The name is abstract, so it needs no folder and goes with the process.
Address::Address(pid_t pid) noexcept : name{AF_UNIX, "\0fiberscope/"} {
  char* digits = name.sun_path + 1 + std::strlen(name.sun_path + 1);
  const char* end = std::to_chars(digits, std::end(name.sun_path), pid).ptr;
  size = static_cast<socklen_t>(end - reinterpret_cast<char*>(&name));
}

Address::Address(std::string_view path) noexcept : name{AF_UNIX, ""}, size(sizeof name) {
  path.copy(name.sun_path, sizeof name.sun_path - 1);
}

std::string encode_frame(Kind kind, std::string_view payload) {
  const auto size = static_cast<std::uint32_t>(payload.size());
  std::string frame(kMagic);
  frame += static_cast<char>(kind);
  frame.append(reinterpret_cast<const char*>(&size), sizeof size);
  return frame += payload;
}

bool may_be_frame(std::string_view bytes) noexcept {
  return kMagic.starts_with(bytes.substr(0, kMagic.size()));
}

std::optional<Frame> first_frame(std::string_view bytes) noexcept {
  if (bytes.size() < Frame::kOverhead || !may_be_frame(bytes)) return std::nullopt;
  std::uint32_t size = 0;
  std::memcpy(&size, bytes.data() + kMagic.size() + 1, sizeof size);
  if (size > bytes.size() - Frame::kOverhead) return std::nullopt;
  return Frame{static_cast<Kind>(bytes[kMagic.size()]), bytes.substr(Frame::kOverhead, size)};
}

}  // namespace fiberscope::control
