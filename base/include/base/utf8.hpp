#pragma once

#include <string_view>

namespace fiberscope {

// How much of the text fits in `most` bytes without splitting a UTF-8 character.
inline std::size_t whole_characters(std::string_view text, std::size_t most) noexcept {
  if (text.size() <= most) return text.size();
  while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xc0U) == 0x80) --most;
  return most;
}

}  // namespace fiberscope
