#include "cache_filler.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "elf/module_cache.hpp"

namespace fiberscope {

CacheFiller::CacheFiller(const std::string& root) {
  if (pipe2(queue_.data(), O_CLOEXEC) != 0) return;
  std::thread([queue = queue_[0], root] {
    for (int file = -1; read(queue, &file, sizeof file) == sizeof file;) {
      std::error_code ignored;
      const auto path =
          std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", file), ignored);
      if (const auto module = ElfFile::adopt(file)) keep_in_cache(*module, path, root);
    }
  }).detach();
}

void CacheFiller::offer(int file) const {
  const int copy = dup(file);
  // The finder's own work needs descriptors too.
  const bool has_room = copy >= 0 && copy < sysconf(_SC_OPEN_MAX) / 2 && copy < 8192;
  if (!has_room || write(queue_[1], &copy, sizeof copy) != sizeof copy) close(copy);
}

}  // namespace fiberscope
