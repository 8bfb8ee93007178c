#include "kept_files.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace fiberscope {
namespace {

// Empty if it is not known.
std::string mount_of(int file) {
  std::ifstream facts("/proc/self/fdinfo/" + std::to_string(file));
  for (std::string line; std::getline(facts, line);) {
    if (line.starts_with("mnt_id:")) return line;
  }
  return {};
}

bool has_a_path(int file) {
  struct stat status {};
  return fstat(file, &status) == 0 && status.st_nlink != 0;
}

// These leave a hidden file in the place of an open one that is deleted, so its folder cannot be.
bool renames_open_files(int file) {
  constexpr long kFuse = 0x65735546;
  struct statfs system {};
  return fstatfs(file, &system) != 0 || system.f_type == NFS_SUPER_MAGIC || system.f_type == kFuse;
}

}  // namespace

KeptFiles::KeptFiles(const std::vector<std::string>& busy_paths) {
  for (const std::string& path : busy_paths) {
    const int file = open(path.c_str(), O_PATH | O_CLOEXEC);
    if (file < 0) continue;
    mounts_.insert(mount_of(file));
    close(file);
  }
  mounts_.erase("");
}

void KeptFiles::offer(int file) {
  // Bounds the disk space that deleted files go on taking, and leaves descriptors for other work.
  const auto most = static_cast<std::size_t>(std::min(256L, sysconf(_SC_OPEN_MAX) / 4));
  if (mounts_.empty() || renames_open_files(file)) return;
  const bool is_memory_file = !has_a_path(file) && fcntl(file, F_GET_SEALS) >= 0;
  if (!is_memory_file && !mounts_.contains(mount_of(file))) return;
  if (kept_.size() >= most) {
    // The program itself came first, and a file that has a path can probably still be read by it.
    const auto spare = std::find_if(kept_.rbegin(), kept_.rend(), has_a_path);
    if (spare == kept_.rend()) return;
    close(*spare);
    kept_.erase(std::prev(spare.base()));
  }
  if (const int copy = dup(file); copy >= 0) kept_.push_back(copy);
}

}  // namespace fiberscope
