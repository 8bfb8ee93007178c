#include "elf/module_cache.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <map>

#include "base/environment.hpp"
#include "recording/events.hpp"

namespace fiberscope {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLimitVariable = "FIBERSCOPE_CACHE_MIB";
constexpr std::string_view kDebugSuffix = ".debug";

fs::path place_of(const std::string& build_id, std::string_view suffix) {
  const fs::path folder = cache_folder();
  if (folder.empty() || build_id.empty() || environment_variable(kLimitVariable) == "0") return {};
  return folder / "modules" / (build_id_text(build_id) + std::string(suffix));
}

// A copy's time of modification is that of its last use.
std::string find_and_touch(const fs::path& place) {
  const bool is_there = !place.empty() && (utimensat(AT_FDCWD, place.c_str(), nullptr, 0) == 0 ||
                                           access(place.c_str(), R_OK) == 0);
  return is_there ? place.string() : "";
}

void shrink_to(const fs::path& folder, std::uint64_t limit) {
  std::multimap<fs::file_time_type, std::pair<fs::path, std::uint64_t>> by_age;
  std::uint64_t total = 0;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::error_code gone;
    const std::uint64_t size = entry->file_size(gone);
    if (gone) continue;
    by_age.emplace(entry->last_write_time(gone), std::pair(entry->path(), size));
    total += size;
  }
  for (auto oldest = by_age.begin(); total > limit && oldest != by_age.end(); ++oldest) {
    if (fs::remove(oldest->second.first, error)) total -= oldest->second.second;
  }
}

bool copy_whole(int from, int to, off_t size) {
  off_t offset = 0;
  while (offset < size &&
         sendfile(to, from, &offset, static_cast<std::size_t>(size - offset)) > 0) {
  }
  return offset == size;
}

// So that the cache is never what fills the disk that the program writes to.
bool leaves_room(const fs::path& folder, std::uint64_t size) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  return !error && space.available >= size + std::min(space.capacity / 10, cache_limit());
}

void store(const ElfFile& file, const fs::path& place) {
  struct stat status {};
  if (place.empty() || !find_and_touch(place).empty() || fstat(file.descriptor(), &status) != 0) {
    return;
  }
  const auto size = static_cast<std::uint64_t>(status.st_size);
  // To write beyond the limit on a file's size would end this process.
  rlimit largest{};
  getrlimit(RLIMIT_FSIZE, &largest);
  if (size > std::min<std::uint64_t>(cache_limit(), largest.rlim_cur)) return;
  const fs::path folder = place.parent_path();
  std::error_code ignored;
  if (!make_private_folder(folder.parent_path()) || !make_private_folder(folder)) return;
  // With one writer at a time the limit holds, and one name for the unfinished copy will do.
  const int lock = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (flock(lock, LOCK_EX) == 0 && find_and_touch(place).empty()) {
    const fs::path unfinished = folder / "unfinished";
    fs::remove(unfinished, ignored);
    shrink_to(folder, cache_limit() - size);
    const int copy = open(unfinished.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    const bool is_whole = copy >= 0 && leaves_room(folder, size) &&
                          copy_whole(file.descriptor(), copy, status.st_size) && fsync(copy) == 0;
    close(copy);
    if (is_whole) fs::rename(unfinished, place, ignored);
    fs::remove(unfinished, ignored);
  }
  close(lock);
}

}  // namespace

fs::path cache_folder() {
  if (const fs::path cache = environment_variable("XDG_CACHE_HOME"); cache.is_absolute()) {
    return cache / "fiberscope";
  }
  const fs::path home = environment_variable("HOME");
  return home.is_absolute() ? home / ".cache/fiberscope" : fs::path();
}

bool make_private_folder(const std::filesystem::path& folder) {
  const auto is_ours = [](const std::filesystem::path& path, mode_t forbidden) {
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && status.st_uid == geteuid() &&
           (status.st_mode & forbidden) == 0;
  };
  // Under sudo, $HOME may be another user's.
  if (is_ours(folder.parent_path().parent_path(), 0)) mkdir(folder.parent_path().c_str(), S_IRWXU);
  if (is_ours(folder.parent_path(), 0)) mkdir(folder.c_str(), S_IRWXU);
  return is_ours(folder, S_IWGRP | S_IWOTH);
}

std::uint64_t cache_limit() {
  constexpr std::uint32_t kUsualMib = 1024;
  const std::string text = environment_variable(kLimitVariable);
  std::uint32_t mib = kUsualMib;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), mib);
  if (!text.empty() && (error != std::errc() || *end != '\0')) {
    throw UserError("FIBERSCOPE_CACHE_MIB must be a whole number of MiB, with no unit");
  }
  return std::uint64_t{mib} << 20;
}

std::string cached_binary(const std::string& build_id) {
  return find_and_touch(place_of(build_id, ""));
}

std::string cached_debug_file(const std::string& build_id) {
  return find_and_touch(place_of(build_id, kDebugSuffix));
}

void keep_in_cache(const ElfFile& binary, const std::string& path, const std::string& root) {
  const std::string build_id = binary.build_id();
  store(binary, place_of(build_id, ""));
  if (binary.has_debug_info() || build_id.empty()) return;
  const DebugSearch search =
      find_debug_file(root + path, build_id, &binary, {root + "/usr/lib/debug"});
  if (search.file && search.file->has_debug_info()) {
    store(*search.file, place_of(build_id, kDebugSuffix));
  }
}

}  // namespace fiberscope
