#pragma once

#include <string_view>

namespace fiberscope {

// Whether the byte is one of a UTF-8 character's after the first.
inline bool is_continuation(char byte) noexcept {
  return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80;
}

// How much of the text fits in `most` bytes without splitting a UTF-8 character.
inline std::size_t whole_characters(std::string_view text, std::size_t most) noexcept {
  if (text.size() <= most) return text.size();
  while (most > 0 && is_continuation(text[most])) --most;
  return most;
}

inline std::string_view cut_utf8(std::string_view text, std::size_t most) noexcept {
  return text.substr(0, whole_characters(text, most));
}

}  // namespace fiberscope
