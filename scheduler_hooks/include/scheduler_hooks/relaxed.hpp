// Fields that one thread writes while the listener may be reading. The listener checks a sequence
// number afterwards and discards what it read if that moved, so they need no order of their own.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace fiberscope {

template <typename T>
class Relaxed {
 public:
  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }

 private:
  std::atomic<T> value_{};
};

// The two fences of a sequence number: the writer's after its store, the reader's before its second
// load. They cost nothing on x86-64. ThreadSanitizer does not follow fences, and has no need to
// here.
inline void release_fence() noexcept {
#ifndef __SANITIZE_THREAD__
  std::atomic_thread_fence(std::memory_order_release);
#endif
}
inline void acquire_fence() noexcept {
#ifndef __SANITIZE_THREAD__
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
}

// Up to 31 bytes of text, cut at a whole UTF-8 character.
struct ShortName {
  std::array<char, 32> bytes{};

  static ShortName of(const char* text) noexcept {
    ShortName name;
    if (text == nullptr) return name;
    std::size_t length = strnlen(text, name.bytes.size() - 1);
    while (length > 0 && (static_cast<unsigned char>(text[length]) & 0xc0U) == 0x80) --length;
    std::memcpy(name.bytes.data(), text, length);
    return name;
  }
  [[nodiscard]] std::string_view view() const noexcept { return bytes.data(); }
  bool operator==(const ShortName&) const = default;
};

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
