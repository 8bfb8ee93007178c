#include "stackwalk/safe_read.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <cstring>

namespace fiberscope {

std::size_t safe_read_some(std::uintptr_t address, void* out, std::size_t size) noexcept {
  const iovec local{out, size};
  const iovec remote{reinterpret_cast<void*>(address), size};
  // The thread's id, because the process's id has no memory once the main thread has exited.
  const ssize_t copied = process_vm_readv(gettid(), &local, 1, &remote, 1, 0);
  return copied < 0 ? 0 : static_cast<std::size_t>(copied);
}

std::string safe_read_string(std::uintptr_t address, std::size_t limit) {
  std::string text(limit, '\0');
  text.resize(strnlen(text.data(), safe_read_some(address, text.data(), limit)));
  return text;
}

}  // namespace fiberscope
