#include "stackwalk/self/safe_read.hpp"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/futex_compare.hpp"

namespace fiberscope {
namespace {

[[gnu::tls_model("initial-exec")]] constinit thread_local MemoryFile* memory_file = nullptr;

// Nothing if the call is refused, or does not exist.
std::optional<std::size_t> copy_by_kernel(std::uintptr_t address, void* out,
                                          std::size_t size) noexcept {
  const iovec local{out, size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  // The thread's id, because the process's id has no memory once the main thread has exited.
  const ssize_t copied = process_vm_readv(gettid(), &local, 1, &remote, 1, 0);
  if (copied >= 0) return static_cast<std::size_t>(copied);
  return errno == EFAULT ? std::optional<std::size_t>(0) : std::nullopt;
}

class OwnMemory final : public MemoryReader {
 public:
  std::size_t read_some(std::uintptr_t address, void* out,
                        std::size_t size) const noexcept override {
    return safe_read_some(address, out, size);
  }
  [[nodiscard]] bool equals(std::uintptr_t address, const void* expected,
                            std::size_t size) const noexcept override {
    return safe_equal(address, expected, size);
  }
};

constexpr OwnMemory kOwnMemory;

}  // namespace

const MemoryReader& own_memory() noexcept { return kOwnMemory; }

MemoryFile::MemoryFile(bool keep_open) noexcept
    : keep_open_(keep_open), outer_(std::exchange(memory_file, this)) {}

MemoryFile::~MemoryFile() {
  memory_file = outer_;
  close();
}

// Bare system calls, because a thread can be cancelled in the C library's.
std::size_t MemoryFile::read(std::uintptr_t address, void* out, std::size_t size) noexcept {
  if (descriptor_ < 0) {
    descriptor_ = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/mem", O_RDONLY | O_CLOEXEC);
  }
  if (descriptor_ < 0) return 0;
  const long copied = syscall(SYS_pread64, descriptor_, out, size, address);
  if (!keep_open_) close();
  return copied < 0 ? 0 : static_cast<std::size_t>(copied);
}

void MemoryFile::close() noexcept {
  if (descriptor_ >= 0) syscall(SYS_close, std::exchange(descriptor_, -1));
}

std::size_t safe_read_some(std::uintptr_t address, void* out, std::size_t size) noexcept {
  if (const auto copied = copy_by_kernel(address, out, size)) return *copied;
  return memory_file != nullptr ? memory_file->read(address, out, size) : 0;
}

bool safe_equal(std::uintptr_t address, const void* expected, std::size_t size) noexcept {
  std::array<std::byte, MemoryReader::kLongestComparison> found;
  if (size < sizeof(std::uint32_t) || size > found.size()) return false;
  const auto copied = copy_by_kernel(address, found.data(), size);
  if (!copied) return equal_by_futex(address, {static_cast<const std::byte*>(expected), size});
  return copied == size && std::memcmp(found.data(), expected, size) == 0;
}

std::string safe_read_string(std::uintptr_t address, std::size_t limit) {
  std::string text(limit, '\0');
  text.resize(strnlen(text.data(), safe_read_some(address, text.data(), limit)));
  return text;
}

}  // namespace fiberscope
