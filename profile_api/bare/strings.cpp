// The functions on memory and strings that the compiler calls by itself, for fiberscope alone.
//
// A sanitizer replaces the C library's. Its versions must not run in a signal handler that it knows
// nothing of, and would report races with a listener whose synchronisation they cannot see. As in
// system_calls.cpp, the linker sends the calls here. This file is compiled so that no loop in it
// turns back into such a call.
#include <array>
#include <cstddef>
#include <cstdint>

namespace {

using Byte = unsigned char;
using Block = std::array<std::uint64_t, 2>;

template <typename T>
T load(const Byte* from) noexcept {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store(Byte* to, T value) noexcept {
  __builtin_memcpy(to, &value, sizeof value);
}

// For a size from that of T to twice as much.
template <typename T>
void move_both_ends(Byte* to, const Byte* from, std::size_t size) noexcept {
  const T first = load<T>(from);
  const T last = load<T>(from + size - sizeof(T));
  store(to, first);
  store(to + size - sizeof(T), last);
}

void move_blocks(Byte* to, const Byte* from, std::size_t size) noexcept {
  const auto first = load<Block>(from);
  const auto last = load<Block>(from + size - sizeof(Block));
  if (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from) >= size) {
    for (std::size_t at = 0; at + sizeof(Block) < size; at += sizeof(Block)) {
      store(to + at, load<Block>(from + at));
    }
  } else {
    for (std::size_t end = size; end > sizeof(Block); end -= sizeof(Block)) {
      store(to + end - sizeof(Block), load<Block>(from + end - sizeof(Block)));
    }
  }
  store(to, first);
  store(to + size - sizeof(Block), last);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names.
extern "C" {

void* __wrap_memmove(Byte* to, const Byte* from, std::size_t size) noexcept {
  if (size >= sizeof(Block)) {
    move_blocks(to, from, size);
  } else if (size >= 8) {
    move_both_ends<std::uint64_t>(to, from, size);
  } else if (size >= 4) {
    move_both_ends<std::uint32_t>(to, from, size);
  } else if (size >= 2) {
    move_both_ends<std::uint16_t>(to, from, size);
  } else if (size == 1) {
    *to = *from;
  }
  return to;
}

void* __wrap_memcpy(Byte* to, const Byte* from, std::size_t size) noexcept {
  return __wrap_memmove(to, from, size);
}

void* __wrap_memset(Byte* to, int value, std::size_t size) noexcept {
  const std::uint64_t word = static_cast<Byte>(value) * 0x0101'0101'0101'0101U;
  std::size_t at = 0;
  for (; at + sizeof(Block) <= size; at += sizeof(Block)) store(to + at, Block{word, word});
  for (; at < size; ++at) to[at] = static_cast<Byte>(value);
  return to;
}

int __wrap_memcmp(const Byte* a, const Byte* b, std::size_t size) noexcept {
  std::size_t at = 0;
  while (at + 8 <= size && load<std::uint64_t>(a + at) == load<std::uint64_t>(b + at)) at += 8;
  while (at < size && a[at] == b[at]) ++at;
  return at < size ? a[at] - b[at] : 0;
}

int __wrap_bcmp(const Byte* a, const Byte* b, std::size_t size) noexcept {
  return __wrap_memcmp(a, b, size);
}

const void* __wrap_memchr(const Byte* bytes, int value, std::size_t size) noexcept {
  for (std::size_t at = 0; at < size; ++at) {
    if (bytes[at] == static_cast<Byte>(value)) return bytes + at;
  }
  return nullptr;
}

std::size_t __wrap_strnlen(const char* text, std::size_t most) noexcept {
  std::size_t length = 0;
  while (length < most && text[length] != '\0') ++length;
  return length;
}

std::size_t __wrap_strlen(const char* text) noexcept { return __wrap_strnlen(text, SIZE_MAX); }
}
// NOLINTEND(bugprone-reserved-identifier)
