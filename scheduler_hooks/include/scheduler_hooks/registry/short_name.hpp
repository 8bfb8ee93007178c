// The name of a task or a worker, in fixed room so that setting one never allocates.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/relaxed.hpp"
#include "base/utf8.hpp"

namespace fiberscope {

// Up to 31 bytes of text, cut at a whole UTF-8 character.
struct ShortName {
  std::array<char, 32> bytes{};

  static ShortName of(const char* text) noexcept {
    ShortName name;
    if (text == nullptr) return name;
    const std::string_view start(text, strnlen(text, name.bytes.size()));
    start.copy(name.bytes.data(), whole_characters(start, name.bytes.size() - 1));
    return name;
  }
  [[nodiscard]] std::string_view view() const noexcept { return bytes.data(); }
  bool operator==(const ShortName&) const = default;
};

// A ShortName that the listener may read while its owner writes it.
class SharedName {
 public:
  [[nodiscard]] ShortName get() const noexcept {
    return std::bit_cast<ShortName>(
        Words{words_[0].get(), words_[1].get(), words_[2].get(), words_[3].get()});
  }
  void set(const ShortName& name) noexcept {
    const auto words = std::bit_cast<Words>(name);
    for (std::size_t i = 0; i < words.size(); ++i) words_[i].set(words[i]);
  }

 private:
  using Words = std::array<std::uint64_t, 4>;
  std::array<Relaxed<std::uint64_t>, 4> words_;
};

}  // namespace fiberscope
