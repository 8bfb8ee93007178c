// Reads of this process's memory that cannot fault. Async-signal-safe; may change errno.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

namespace fiberscope {

// Copies up to `size` bytes and returns how many were readable. Costs one system call.
std::size_t safe_read_some(std::uintptr_t address, void* out, std::size_t size) noexcept;

inline bool safe_read(std::uintptr_t address, void* out, std::size_t size) noexcept {
  return safe_read_some(address, out, size) == size;
}

template <typename T>
std::optional<T> safe_read(std::uintptr_t address) noexcept {
  T value;
  return safe_read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
}

// At most `limit` bytes of a C string. Allocates, so it is not for handlers.
std::string safe_read_string(std::uintptr_t address, std::size_t limit);

}  // namespace fiberscope
