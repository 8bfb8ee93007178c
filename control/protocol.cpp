#include "control/protocol.hpp"

#include <charconv>
#include <cstring>

#include "message.hpp"
#include "read_records.hpp"

namespace fiberscope::control {
namespace {

constexpr std::string_view kMagic = "FSC";

enum : std::uint32_t { kDuration = 1, kThreads, kFirstSetting };

template <typename T>
std::uint64_t bits_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::bit_cast<std::uint64_t>(value);
  } else {
    return static_cast<std::uint64_t>(value);
  }
}

template <typename T>
void set_from(std::uint64_t bits, T& value) {
  if constexpr (std::is_floating_point_v<T>) {
    value = std::bit_cast<double>(bits);
  } else {
    value = static_cast<T>(bits);
  }
}

}  // namespace

// The name is abstract, so it needs no folder and goes with the process.
Address::Address(pid_t pid) noexcept : name{AF_UNIX, "\0fiberscope/"} {
  char* digits = name.sun_path + 1 + std::strlen(name.sun_path + 1);
  const char* end = std::to_chars(digits, std::end(name.sun_path), pid).ptr;
  size = static_cast<socklen_t>(end - reinterpret_cast<char*>(&name));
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

std::string Request::encode() const {
  LargeMessage message;
  message.number(kDuration, duration.count());
  std::uint32_t field = kFirstSetting;
  for_each_setting(settings, [&](auto value) { message.always(field++, bits_of(value)); });
  message.text(kThreads, settings.threads.text());
  return std::string(message.view());
}

Request Request::decode(std::string_view payload) try {
  constexpr std::chrono::nanoseconds kLongest = std::chrono::hours(24 * 365);
  Request request;
  for_each_field(payload, [&](const Field& given) {
    if (given.tag == kDuration) {
      request.duration =
          std::chrono::nanoseconds(std::min(given.number, bits_of(kLongest.count())));
    }
    if (given.tag == kThreads && !given.bytes.empty()) {
      request.settings.threads = ThreadMask(given.bytes);
    }
    std::uint32_t field = kFirstSetting;
    for_each_setting(request.settings, [&](auto& value) {
      if (field++ == given.tag) set_from(given.number, value);
    });
  });
  check(request.settings);
  return request;
} catch (const protozero::exception&) {
  throw UserError("the request is malformed");
}

}  // namespace fiberscope::control
