// Reads of this process's memory that cannot fault. Async-signal-safe; may change errno.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "stackwalk/memory_reader.hpp"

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

// Compares from four to MemoryReader::kLongestComparison bytes. It works on every thread, even
// where process_vm_readv is refused. There, `address` must be a multiple of four, and bytes after
// the last whole four are not compared.
bool safe_equal(std::uintptr_t address, const void* expected, std::size_t size) noexcept;

// The reader that consists of safe_read_some() and safe_equal().
const MemoryReader& own_memory() noexcept;

// Where a seccomp policy or an emulator refuses process_vm_readv, reads go through
// /proc/thread-self/mem, but only on a thread that holds one of these. A signal handler must not
// make one, because opening the file takes a descriptor number from the program. Pass `keep_open`
// only on a thread whose descriptors the program cannot close.
class MemoryFile {
 public:
  explicit MemoryFile(bool keep_open) noexcept;
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  std::size_t read(std::uintptr_t address, void* out, std::size_t size) noexcept;

 private:
  void close() noexcept;

  bool keep_open_;
  MemoryFile* outer_;
  long descriptor_ = -1;
};

// At most `limit` bytes of a C string. Allocates, so it is not for handlers.
std::string safe_read_string(std::uintptr_t address, std::size_t limit);

}  // namespace fiberscope
